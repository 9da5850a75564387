#include "stragglers/profiler/model.h"

#include <numeric>

namespace gputriage::stragglers::profiler {

double Sum(const std::vector<double>& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

Plan Model::MakePlan(Costing chosen, Costing others, const std::function<bool(std::size_t, Kind)>& is_chosen) const {
  Plan plan(peer_sets.size());
  for (std::size_t worker = 0; worker < plan.size(); ++worker) {
    for (const Kind kind : {kHost, kGpu, kTransfer})
      plan[worker].costing[kind] = is_chosen(worker, kind) ? chosen : others;
  }
  return plan;
}

Plan Model::UniformPlan(Costing costing) const {
  return Plan(peer_sets.size(), {.costing = {costing, costing, costing, kRecorded}});
}

std::vector<double> Model::StepTimes(const Plan& plan) const {
  std::vector<double> steps_s;
  for (const Graph& graph : graphs) {
    const std::vector<double> lengths_s = graph.StepLengths(graph.Replay(plan));
    steps_s.insert(steps_s.end(), lengths_s.begin(), lengths_s.end());
  }
  return steps_s;
}

double Model::TotalTime(const Plan& plan) const { return Sum(StepTimes(plan)); }

std::vector<std::vector<double>> Model::Spent(Kind kind, Costing costing) const {
  std::vector<std::vector<double>> spent_s(peer_sets.size());
  for (std::size_t window = 0; window < graphs.size(); ++window) {
    const Graph& graph = graphs[window];
    const std::size_t earlier = spent_s.front().size();
    for (auto& steps_s : spent_s) steps_s.resize(earlier + windows[window].step_numbers.size() - graph.first_step);
    for (const Node& node : graph.nodes) {
      if (node.kind == kind) spent_s[node.worker][earlier + node.step - graph.first_step] += node.cost_s[costing];
    }
  }
  return spent_s;
}

}  // namespace gputriage::stragglers::profiler
