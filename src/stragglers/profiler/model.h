#pragma once

#include <functional>

#include "stragglers/profiler/graph.h"

namespace gputriage::stragglers::profiler {

// A set of ranks whose transfers took much longer than the same transfers elsewhere.
struct SlowGroup {
  std::vector<std::size_t> workers;
  std::size_t transfers = 0;
  double recorded_s = 0;
  double usual_s = 0;
  bool against_siblings = false;  // slow as a rule, beside other groups, and not just in some steps
};

// A job ready to replay.
struct Model {
  std::vector<Window> windows;
  std::vector<Graph> graphs;   // one for each window
  std::vector<int> peer_sets;  // by worker
  std::vector<SlowGroup> slow_groups;

  // Gives `chosen` to the parts that `is_chosen` picks, and `others` to the rest.
  Plan MakePlan(Costing chosen, Costing others, const std::function<bool(std::size_t worker, Kind)>& is_chosen) const;
  Plan UniformPlan(Costing costing) const;

  std::vector<double> StepTimes(const Plan& plan) const;  // of all windows
  double TotalTime(const Plan& plan) const;
  // What each worker spends on one kind of work, by worker and step.
  std::vector<std::vector<double>> Spent(Kind kind, Costing costing) const;
};

// These set the graphs' ideal costs.
void EvenOutWork(Model& model);
void EvenOutTransfers(Model& model);

double Sum(const std::vector<double>& values);

}  // namespace gputriage::stragglers::profiler
