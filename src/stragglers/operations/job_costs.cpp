#include "stragglers/operations/job_costs.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "base/parallel.h"
#include "stats/descriptive.h"

namespace gputriage::stragglers::operations {
namespace {

std::size_t FirstOperation(const StepModel& step, int dp_rank, int stage, OperationType type) {
  return step.bases[dp_rank] + step.schedules[dp_rank]->First(stage, type);
}

void SummariseType(const JobModel& model, OperationType type, JobCosts& costs) {
  const std::size_t index = Index(type);
  std::vector<double> all, means;
  std::vector<std::vector<double>> means_by_stage(model.shape.stages);
  for (int worker = 0; worker < model.shape.Workers(); ++worker) {
    const std::size_t first = all.size();
    for (std::size_t step = 0; step < model.steps.size(); ++step) {
      const auto added = CostsOf(model, step, worker, type);
      all.insert(all.end(), added.begin(), added.end());
    }
    if (all.size() == first) continue;
    means.push_back(costs.worker_means[worker][index] = stats::Mean(std::span(all).subspan(first)));
    means_by_stage[worker % model.shape.stages].push_back(means.back());
  }
  if (all.empty()) return;
  const bool computes = Has(kComputation, type);
  costs.ideal[index] = computes ? stats::Mean(all) : stats::Median(std::move(all));
  costs.median_ideal[index] = computes ? stats::LowMedian(means) : costs.ideal[index];
  for (int stage = 0; stage < model.shape.stages; ++stage) {
    const bool has_peers = computes && means_by_stage[stage].size() > 1;
    costs.peers[stage][index] = has_peers ? stats::LowMedian(means_by_stage[stage]) : costs.median_ideal[index];
  }
}

// Without microbatch numbers, a chunk's passes are matched in their order.
void ListByMicrobatch(const StepModel& step, int dp_rank, int stage, OperationType type,
                      std::vector<std::uint32_t>& passes) {
  passes.resize(step.schedules[dp_rank]->Count(stage, type));
  std::iota(passes.begin(), passes.end(), FirstOperation(step, dp_rank, stage, type));
  const auto key = [&](std::uint32_t i) { return std::tuple(step.rows[i]->chunk, step.rows[i]->microbatch, i); };
  if (!std::ranges::is_sorted(passes, {}, key)) std::ranges::sort(passes, {}, key);
}

}  // namespace

std::span<const double> CostsOf(const JobModel& model, std::size_t step, int worker, OperationType type) {
  const int dp_rank = worker / model.shape.stages;
  const int stage = worker % model.shape.stages;
  return std::span(model.costs[step])
      .subspan(FirstOperation(model.steps[step], dp_rank, stage, type),
               model.steps[step].schedules[dp_rank]->Count(stage, type));
}

JobCosts SummariseCosts(const JobModel& model) {
  JobCosts costs;
  costs.worker_means.resize(model.shape.Workers());
  costs.peers.resize(model.shape.stages);
  ParallelFor(kOperationTypes,
              [&](std::size_t type) { SummariseType(model, static_cast<OperationType>(type), costs); });
  return costs;
}

std::vector<Microbatches> PairPasses(const JobModel& model) {
  std::vector<Microbatches> workers(model.shape.Workers());
  ParallelFor(workers.size(), [&](std::size_t worker) {
    const int dp_rank = static_cast<int>(worker) / model.shape.stages;
    const int stage = static_cast<int>(worker) % model.shape.stages;
    std::vector<std::uint32_t> forward, backward;
    for (std::uint32_t step = 0; step < model.steps.size(); ++step) {
      ListByMicrobatch(model.steps[step], dp_rank, stage, OperationType::kForward, forward);
      ListByMicrobatch(model.steps[step], dp_rank, stage, OperationType::kBackward, backward);
      for (std::size_t i = 0; i < forward.size(); ++i) {
        workers[worker].forward_s.push_back(model.costs[step][forward[i]]);
        workers[worker].backward_s.push_back(model.costs[step][backward[i]]);
        workers[worker].forward_places.emplace_back(step, forward[i]);
      }
    }
  });
  return workers;
}

std::vector<std::optional<double>> CorrelationByStage(const std::vector<Microbatches>& workers, int stages) {
  std::vector<std::optional<double>> correlations(stages);
  ParallelFor(correlations.size(), [&](std::size_t stage) {
    std::vector<double> forward_s, backward_s;
    for (std::size_t i = stage; i < workers.size(); i += stages) {
      forward_s.insert(forward_s.end(), workers[i].forward_s.begin(), workers[i].forward_s.end());
      backward_s.insert(backward_s.end(), workers[i].backward_s.begin(), workers[i].backward_s.end());
    }
    correlations[stage] = stats::Correlation(forward_s, backward_s);
  });
  return correlations;
}

}  // namespace gputriage::stragglers::operations
