#include "stragglers/operations/timeline.h"

#include <fmt/core.h>

#include <algorithm>

namespace gputriage::stragglers::operations {
namespace {

// Operations that may overlap need threads of their own.
std::string_view StreamOf(OperationType type) {
  if (Has(kComputation, type)) return "compute";
  if (Has(kForwardTransfers | kBackwardTransfers, type)) return Name(type);
  return Has(kDataParallelTypes, type) ? "data-parallel" : "all-reduce";
}

}  // namespace

void DrawTimelines(const JobModel& model, const TypeCosts& ideal,
                   const std::function<void(const TimelineEvent&)>& draw) {
  std::vector<std::string> processes(model.shape.dp_ranks);
  for (std::size_t i = 0; i < processes.size(); ++i) processes[i] = fmt::format("DP rank {}", i);
  std::vector<std::string> threads(model.shape.stages * kOperationTypes);
  for (std::size_t i = 0; i < threads.size(); ++i) {
    threads[i] = fmt::format("stage {} {}", i / kOperationTypes, StreamOf(OperationType(i % kOperationTypes)));
  }
  const auto draw_row = [&](bool is_ideal, const Operation& row, double end_s, double cost_s) {
    const double duration_s = std::max(cost_s, 0.0);
    draw({is_ideal, processes[row.dp_rank], threads[Schedule::Run(row.stage, row.type)], Name(row.type),
          std::max(end_s - duration_s, 0.0), duration_s});
  };
  double recorded_origin_s = 0;
  double ideal_origin_s = 0;
  for (std::size_t index = 0; index < model.steps.size(); ++index) {
    const StepModel& step = model.steps[index];
    const std::vector<double> ideal_ends_s = IdealEnds(model, index, ideal);
    for (std::size_t i = 0; i < step.rows.size(); ++i) {
      const Operation& row = *step.rows[i];
      draw_row(false, row, recorded_origin_s + (row.start_s - step.start_s) + row.duration_s, model.costs[index][i]);
      draw_row(true, row, ideal_origin_s + ideal_ends_s[i], ideal[Index(row.type)]);
    }
    recorded_origin_s += step.actual_s;
    ideal_origin_s += std::ranges::max(ideal_ends_s);
  }
}

}  // namespace gputriage::stragglers::operations
