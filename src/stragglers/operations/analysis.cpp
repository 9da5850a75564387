#include "stragglers/operations/analysis.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "stragglers/operations/causes.h"
#include "stragglers/operations/fix.h"
#include "stragglers/operations/metrics.h"
#include "stragglers/operations/timeline.h"

namespace gputriage::stragglers {
namespace operations {
namespace {

JobShape FindShape(const OperationTrace& trace, const std::optional<JobDescription>& description) {
  JobShape shape;
  int model_chunks = 1;
  for (const auto& block : trace.blocks) {
    for (const Operation& row : block) {
      shape.dp_ranks = std::max(shape.dp_ranks, row.dp_rank + 1);
      shape.stages = std::max(shape.stages, row.stage + 1);
      shape.chunks = std::max(shape.chunks, row.chunk + 1);
      if (Has(kPasses, row.type)) model_chunks = std::max(model_chunks, row.model_chunk + 1);
      shape.types |= SetOf(row.type);
    }
  }
  if (shape.stages > 0) shape.chunks = std::max(shape.chunks, (model_chunks + shape.stages - 1) / shape.stages);
  const bool described = description && description->dsp_size && description->dp_size;
  shape.data_parallel = shape.dp_ranks > 1 || (described ? description->dsp_size > 1 || description->dp_size > 1
                                                         : (shape.types & kDataParallelTypes) != 0);
  return shape;
}

void CompareWithDescription(const JobShape& shape, const JobDescription& description, const std::string& trace_name,
                            JobAnalysis& job) {
  const int dp_size = description.dp_size.value_or(shape.dp_ranks);
  const int pp_size = description.pp_size.value_or(shape.stages);
  if (dp_size < shape.dp_ranks || pp_size < shape.stages) {
    throw InputError(
        fmt::format("{}: dp_size is {} and pp_size {}, but {} has {} and {}. Correct the description, or leave it out.",
                    description.path, dp_size, pp_size, trace_name, Count(shape.dp_ranks, "DP rank"),
                    Count(shape.stages, "stage")));
  }
  if (pp_size > shape.stages) {
    job.why_inconclusive = fmt::format("The trace holds only {} of the job's {} stages.", shape.stages, pp_size);
  } else if (dp_size > shape.dp_ranks) {
    job.warnings.push_back(
        fmt::format("The trace holds only {} of the job's {} DP ranks; waiting for the others counts as transfer time.",
                    shape.dp_ranks, dp_size));
  }
}

void ListWorkers(const JobModel& model, JobAnalysis& job) {
  const StepModel& step = model.steps[0];
  std::set<int> ranks;
  for (int dp_rank = 0; dp_rank < model.shape.dp_ranks; ++dp_rank) {
    for (int stage = 0; stage < model.shape.stages; ++stage) {
      const int slot = step.schedules[dp_rank]->First(stage, OperationType::kForward);
      job.workers.push_back({.rank = step.rows[step.bases[dp_rank] + slot]->rank, .dp_rank = dp_rank, .stage = stage});
      ranks.insert(job.workers.back().rank);
    }
  }
  if (ranks.size() == job.workers.size() && *ranks.begin() >= 0) return;
  for (int i = 0; i < model.shape.Workers(); ++i) {
    job.workers[i].rank = i % model.shape.stages * model.shape.dp_ranks + i / model.shape.stages;
  }
  job.assumptions.emplace_back(
      "The trace does not give each worker a rank of its own, so ranks are numbered stage x DP ranks + DP rank.");
}

int GpusPerWorkerFromRanks(const std::vector<Worker>& workers) {
  int spacing = 0;
  for (const Worker& worker : workers) spacing = std::gcd(spacing, worker.rank - workers[0].rank);
  return std::max(spacing, 1);
}

void CountGpus(const JobShape& shape, const JobDescription& description, JobAnalysis& job) {
  const std::int64_t workers = std::int64_t{description.dp_size.value_or(shape.dp_ranks)} * shape.stages;
  std::int64_t per_worker = std::int64_t{description.tp_size.value_or(1)} * description.dsp_size.value_or(1);
  if (!description.tp_size && description.world_size) {
    per_worker = std::max<std::int64_t>(*description.world_size / workers, 1);
  } else if (!description.tp_size) {
    per_worker = std::max<std::int64_t>(per_worker, GpusPerWorkerFromRanks(job.workers));
    job.assumptions.push_back(
        fmt::format("No job description gives tp_size; from the spacing of the ranks, a worker is taken to be {}.",
                    Count(per_worker, "GPU")));
  }
  constexpr auto kMost = static_cast<std::int64_t>(kMaxGpus);
  if (per_worker > kMost / workers) {
    throw InputError(
        fmt::format("{}: the job would have over a million GPUs. Check its ranks and its description.", job.name));
  }
  job.gpus_per_worker = static_cast<int>(per_worker);
  job.gpu_count = static_cast<int>(per_worker * workers);
  if (description.world_size && description.world_size != job.gpu_count) {
    job.warnings.push_back(fmt::format("world_size is {}, but the parallel degrees give {}, which is used.",
                                       *description.world_size, Count(job.gpu_count, "GPU")));
  }
}

void ReportDroppedSteps(const JobModel& model, JobAnalysis& job) {
  if (model.dropped.empty()) return;
  const auto& [number, reason] = *model.dropped.begin();
  if (model.steps.empty()) {
    job.why_inconclusive = fmt::format("No step can be replayed. In step {}, {}.", number, reason);
    return;
  }
  std::vector<std::string> numbers;
  numbers.reserve(model.dropped.size());
  for (const auto& dropped : model.dropped) numbers.push_back(std::to_string(dropped.first));
  job.warnings.push_back(fmt::format("Dropped {} of {} steps as incomplete or inconsistent ({}). In step {}, {}.",
                                     numbers.size(), numbers.size() + model.steps.size(), ListSome(numbers), number,
                                     reason));
}

// Times may count from each step's start or from 1970.
void DateJob(const JobModel& model, JobAnalysis& job) {
  const double start_s = model.steps.front().start_s;
  const double end_s = model.steps.back().start_s + model.steps.back().actual_s;
  if (start_s < 1e9 || end_s < start_s || end_s > 4e9) return;
  job.start = std::llround(start_s * 1e9);
  job.end = std::llround(end_s * 1e9);
}

const Part& Worst(const std::vector<Part>& parts) { return *std::ranges::max_element(parts, {}, &Part::slowdown); }

std::string ExplainDiscrepancy(const JobAnalysis& job) {
  std::string why = fmt::format("The replay misses the recorded step time by {:.1f}%, and {:.0f}% is the most to trust",
                                100 * job.discrepancy.value_or(0), 100 * kMostDiscrepancy);
  if (job.launch_by_type.empty()) return why + "; the workers' clocks may disagree.";
  return fmt::format("{}; untraced time between operations costs most on DP rank {}, on stage {} and before {}.", why,
                     Worst(job.launch_by_dp_rank).name, Worst(job.launch_by_stage).name,
                     Worst(job.launch_by_type).name);
}

void Judge(const JobModel& model, const JobCosts& costs, JobAnalysis& job) {
  std::vector<Microbatches> passes = PairPasses(model);
  job.correlation_by_stage = CorrelationByStage(passes, model.shape.stages);
  if (job.discrepancy > kMostDiscrepancy) {
    job.why_inconclusive = ExplainDiscrepancy(job);
  } else if (job.workers.size() == 1) {
    job.why_inconclusive = "The trace has one worker, and so nothing to compare it with.";
  } else if (std::max(job.slowdown, job.slowdown_median_ideal) < kStragglingSlowdown) {
    job.verdict = Verdict::kHealthy;
  } else {
    job.verdict = Verdict::kStraggling;
    job.causes = FindCauses(model, costs, std::move(passes), job);
    if (!job.causes.empty()) return;
    job.warnings.push_back(
        fmt::format("No known cause fits. The loss is greatest in {}, on stage {} and on DP rank {}.",
                    Worst(job.by_type).name, Worst(job.by_stage).name, Worst(job.by_dp_rank).name));
  }
}

void Analyse(const JobModel& model, const AnalysisOptions& options, JobAnalysis& job) {
  const JobCosts costs = SummariseCosts(model);
  MeasureJob(model, costs, job);
  if (!job.slowdown) {
    job.why_inconclusive = "The operations of a step take no time, so there is nothing to replay.";
    return;
  }
  for (std::size_t i = 0; i < kOperationTypes; ++i) {
    if (Has(model.shape.types, OperationType(i))) job.ideal_cost_s[std::string(kOperationNames[i])] = costs.ideal[i];
  }
  DateJob(model, job);
  if (!options.fix.Empty()) job.fix = TryFix(model, costs, job, options.fix);
  Judge(model, costs, job);
  if (options.timeline) DrawTimelines(model, costs.ideal, options.timeline);
}

}  // namespace
}  // namespace operations

JobAnalysis AnalyseOperations(const OperationTrace& trace, const std::optional<JobDescription>& description,
                              const AnalysisOptions& options) {
  JobAnalysis job;
  job.name = description && !description->name.empty() ? description->name : trace.name;
  const operations::JobShape shape = operations::FindShape(trace, description);
  if (shape.stages == 0) job.why_inconclusive = "The trace has no operations.";
  if (description) operations::CompareWithDescription(shape, *description, trace.name, job);
  if (!job.why_inconclusive.empty()) return job;
  const operations::JobModel model(trace, shape);
  operations::ReportDroppedSteps(model, job);
  if (model.steps.empty()) return job;
  operations::ListWorkers(model, job);
  operations::CountGpus(shape, description.value_or(JobDescription()), job);
  operations::Analyse(model, options, job);
  std::ranges::sort(job.workers, {}, &Worker::rank);
  return job;
}

}  // namespace gputriage::stragglers
