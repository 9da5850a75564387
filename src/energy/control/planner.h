#pragma once

#include <optional>
#include <vector>

#include "energy/control/capacity.h"

namespace gputriage::control {

struct Pool {
  int instances = 0;
  int gpus_per_instance = 0;
};

struct PlannerSettings {
  serving::LatencyTargets targets;
  int most_gpus = 0;
  double boot_s = 0;
  // Set: an ordinary autoscaler, which holds this margin over the last window and remembers nothing.
  std::optional<double> fixed_margin;
};

// Chooses how many instances are powered on.
class Planner {
 public:
  Planner(serving::Profile model, const PlannerSettings& settings, Pool initial);

  void Step(const Activity& activity, bool targets_are_missed, double step_s);
  const Pool& Wanted() const { return pool_; }

  // The windows before the start, oldest first.
  void Recall(const std::vector<Demand>& past);
  std::vector<double> Learnt() const;
  void Resume(const std::vector<double>& learnt);

 private:
  void Plan();
  void Grow(double instances);
  int Whole(double instances) const;

  serving::Profile model_;
  PlannerSettings settings_;
  DemandForecast forecast_;
  std::optional<Capacity> capacity_;
  Pool pool_;
  int most_instances_;
  double margin_ = 1;
  std::deque<int> recent_wishes_;  // instances, in the last windows
};

}  // namespace gputriage::control
