#include "stragglers/operations/job_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <mutex>

#include "base/parallel.h"

namespace gputriage::stragglers::operations {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();

// A small negative gap is clock error, which cancels out if it is kept.
double Gap(double from_s, double to_s) {
  constexpr double kMostClockErrorS = 0.010;
  return to_s - from_s <= -kMostClockErrorS ? 0 : to_s - from_s;
}

double End(const Operation* row) { return row->start_s + row->duration_s; }

// One DP rank in one step.
struct Pipeline {
  std::vector<const Operation*> rows;
  const Schedule* schedule = nullptr;
  std::string problem;
};
using StepPipelines = std::map<int, Pipeline>;
using TracePipelines = std::map<std::int64_t, StepPipelines>;

TracePipelines SplitTrace(const OperationTrace& trace) {
  TracePipelines steps;
  const Operation* previous = nullptr;
  Pipeline* pipeline = nullptr;
  for (const auto& block : trace.blocks) {
    for (const Operation& row : block) {
      if (previous == nullptr || row.step != previous->step || row.dp_rank != previous->dp_rank) {
        pipeline = &steps[row.step][row.dp_rank];
      }
      pipeline->rows.push_back(previous = &row);
    }
  }
  return steps;
}

// Returns the commonest schedule, if there is any.
const Schedule* FindSchedules(TracePipelines& steps, JobModel& model) {
  std::vector<Pipeline*> pipelines;
  for (auto& [number, step] : steps) {
    for (auto& [dp_rank, pipeline] : step) pipelines.push_back(&pipeline);
  }
  std::mutex mutex;
  ParallelFor(pipelines.size(), [&](std::size_t i) {
    try {
      Schedule schedule = BuildSchedule(pipelines[i]->rows, model.shape);
      const std::scoped_lock lock(mutex);
      pipelines[i]->schedule = &*model.schedules.insert(std::move(schedule)).first;
    } catch (const BrokenStep& broken) {
      pipelines[i]->problem = broken.what();
    }
  });
  std::map<const Schedule*, std::size_t> uses;
  for (const Pipeline* pipeline : pipelines) ++uses[pipeline->schedule];
  const auto commonest = std::ranges::max_element(
      model.schedules, {}, [&](const Schedule& schedule) { return std::pair(uses[&schedule], schedule.slots.size()); });
  return commonest == model.schedules.end() ? nullptr : &*commonest;
}

// The last row of a type can go missing and leave a schedule that makes sense. Only transfers and passes may become
// fewer, along with the microbatches.
void RequireUsualRows(const Schedule& schedule, const Schedule& usual, int dp_rank) {
  if (&schedule == &usual) return;
  for (const Slot& slot : usual.slots) {
    const bool per_microbatch = Has(kPasses | kForwardTransfers | kBackwardTransfers, slot.type);
    if (!per_microbatch && schedule.Count(slot.stage, slot.type) == 0) {
      throw BrokenStep(fmt::format("DP rank {}, stage {} has no {} row", dp_rank, slot.stage, Name(slot.type)));
    }
  }
}

StepModel JoinPipelines(StepPipelines& pipelines, const Schedule* usual, JobModel& model) {
  StepModel step;
  std::size_t operations = 0;
  for (int dp_rank = 0; dp_rank < model.shape.dp_ranks; ++dp_rank) {
    const auto found = pipelines.find(dp_rank);
    if (found == pipelines.end()) throw BrokenStep(fmt::format("DP rank {} has no rows", dp_rank));
    const Pipeline& pipeline = found->second;
    if (pipeline.schedule == nullptr) throw BrokenStep(pipeline.problem);
    RequireUsualRows(*pipeline.schedule, *usual, dp_rank);
    step.schedules.push_back(pipeline.schedule);
    step.bases.push_back(operations);
    operations += pipeline.rows.size();
  }
  if (!model.graphs.contains(step.schedules)) {
    model.graphs.emplace(step.schedules, BuildStepGraph(step.schedules, step.schedules.size()));
  }
  step.graph = &model.graphs.at(step.schedules);
  step.rows.reserve(operations);
  for (const auto& [dp_rank, pipeline] : pipelines) {
    step.rows.insert(step.rows.end(), pipeline.rows.begin(), pipeline.rows.end());
  }
  return step;
}

void MeasureStep(StepModel& step) {
  step.start_s = step.rows[0]->start_s;
  double end_s = kNever;
  for (const Operation* row : step.rows) {
    step.start_s = std::min(step.start_s, row->start_s);
    end_s = std::max(end_s, End(row));
  }
  step.actual_s = end_s - step.start_s;
}

std::vector<double> CostsOf(const StepModel& step) {
  std::vector<double> costs(step.rows.size());
  std::uint32_t first = 0;
  for (const std::uint32_t end : step.graph->group_ends) {
    const auto group = std::span(step.graph->nodes).subspan(first, end - first);
    double all_present_s = kNever;
    for (const auto& node : group) all_present_s = std::max(all_present_s, step.rows[node.operation]->start_s);
    for (const auto& node : group) {
      const Operation* row = step.rows[node.operation];
      costs[node.operation] = Gap(all_present_s - row->start_s, row->duration_s);
    }
    first = end;
  }
  return costs;
}

std::vector<double> DelaysOf(const StepModel& step) {
  std::vector<double> delays;
  delays.reserve(step.rows.size());
  for (std::size_t dp_rank = 0; dp_rank < step.schedules.size(); ++dp_rank) {
    for (const Slot& slot : step.schedules[dp_rank]->slots) {
      double ready_s = step.start_s;
      for (const int before : slot.after) {
        if (before != kNoSlot) ready_s = std::max(ready_s, End(step.rows[step.bases[dp_rank] + before]));
      }
      delays.push_back(Gap(ready_s, step.rows[delays.size()]->start_s));
    }
  }
  return delays;
}

}  // namespace

JobModel::JobModel(const OperationTrace& trace, const JobShape& job_shape) : shape(job_shape) {
  TracePipelines split = SplitTrace(trace);
  const Schedule* usual = FindSchedules(split, *this);
  for (auto& [number, pipelines] : split) {
    try {
      steps.push_back(JoinPipelines(pipelines, usual, *this));
      steps.back().number = number;
    } catch (const BrokenStep& broken) {
      dropped[number] = broken.what();
    }
    pipelines.clear();
  }
  costs.resize(steps.size());
  ParallelFor(steps.size(), [&](std::size_t i) {
    MeasureStep(steps[i]);
    costs[i] = CostsOf(steps[i]);
  });
}

StepCosts LaunchDelays(const JobModel& model) {
  StepCosts delays(model.steps.size());
  ParallelFor(delays.size(), [&](std::size_t i) { delays[i] = DelaysOf(model.steps[i]); });
  return delays;
}

}  // namespace gputriage::stragglers::operations
