#include "stragglers/operations/pauses.h"

#include <algorithm>

#include "stats/descriptive.h"

namespace gputriage::stragglers::operations {
namespace {

constexpr double kShortestPauseS = 0.05;
constexpr double kLeastShareOfPass = 0.25;

// A long sequence or a slow spell lengthens both passes, so the other pass says how long this one should have been.
double StallS(double pass_s, double usual_s, double other_s, double other_usual_s) {
  const double expected_s = other_usual_s > 0 ? usual_s * std::max(1.0, other_s / other_usual_s) : usual_s;
  const double excess_s = pass_s - expected_s;
  return excess_s > std::max(kShortestPauseS, kLeastShareOfPass * expected_s) ? excess_s : 0;
}

void ExtractFromPasses(int worker, Microbatches& passes, Pauses& pauses) {
  const double forward_s = stats::LowMedian(passes.forward_s);
  const double backward_s = stats::LowMedian(passes.backward_s);
  for (std::size_t i = 0; i < passes.forward_s.size(); ++i) {
    if (StallS(passes.backward_s[i], backward_s, passes.forward_s[i], forward_s) > 0) ++pauses.backward_stalls;
    const double pause_s = StallS(passes.forward_s[i], forward_s, passes.backward_s[i], backward_s);
    if (pause_s == 0) continue;
    passes.forward_s[i] -= pause_s;
    pauses.all.push_back({passes.forward_places[i].first, passes.forward_places[i].second, pause_s});
    pauses.workers.insert(worker);
  }
}

// Collecting on all workers in the same step is the cure, so each step is judged by its own median.
void FindLongCollections(const JobModel& model, std::uint32_t step, Pauses& pauses) {
  std::vector<double> all_s;
  for (int worker = 0; worker < model.shape.Workers(); ++worker) {
    for (const double cost_s : CostsOf(model, step, worker, OperationType::kGc)) all_s.push_back(cost_s);
  }
  if (all_s.empty()) return;
  const double usual_s = stats::LowMedian(std::move(all_s));
  for (int worker = 0; worker < model.shape.Workers(); ++worker) {
    for (const double& cost_s : CostsOf(model, step, worker, OperationType::kGc)) {
      if (cost_s - usual_s <= kShortestPauseS) continue;
      pauses.all.push_back({step, static_cast<std::uint32_t>(&cost_s - model.costs[step].data()), cost_s - usual_s});
      pauses.workers.insert(worker);
    }
  }
}

}  // namespace

Pauses ExtractPauses(const JobModel& model, std::vector<Microbatches>& workers) {
  Pauses pauses;
  for (int worker = 0; worker < model.shape.Workers(); ++worker) ExtractFromPasses(worker, workers[worker], pauses);
  for (std::uint32_t step = 0; step < model.steps.size(); ++step) FindLongCollections(model, step, pauses);
  return pauses;
}

StepCosts CostsWithout(const Pauses& pauses, const JobModel& model) {
  StepCosts costs = model.costs;
  for (const Pauses::Pause& pause : pauses.all) costs[pause.step][pause.operation] -= pause.length_s;
  return costs;
}

}  // namespace gputriage::stragglers::operations
