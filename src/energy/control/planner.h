#pragma once

#include <functional>
#include <map>

#include "energy/control/capacity_table.h"

namespace gputriage::control {

struct Pool {
  int instances = 0;
  int gpus_per_instance = 0;

  int Gpus() const { return instances * gpus_per_instance; }
};

struct PlannerSettings {
  serving::LatencyTargets targets;
  int most_gpus = 0;
  double boot_s = 0;
  // The power that counts for one GPU that is on and draws this much, its share of the host included.
  std::function<double(double time_s, double gpu_w)> power_w;
  // What a kWh costs, in energy, carbon or money.
  std::function<double(double time_s)> weight;
  // Set: an ordinary autoscaler, which holds this margin over the last window and keeps the instances' size.
  std::optional<double> fixed_margin;
};

// Chooses how many instances to run, and of what size, at the end of each forecast window.
class Planner {
 public:
  Planner(serving::Profile model, PlannerSettings settings, Pool initial);

  void Step(double time_s, const Activity& activity, double step_s);
  const Pool& Wanted() const { return pool_; }

 private:
  struct Option {
    Pool pool;
    double power_w = 0;
  };

  void Plan(double time_s, double margin);
  const CapacityTable& Table(int gpus);
  Option Price(double time_s, Pool pool);
  // The cheapest pool of this size that carries the peak with its margin, or all the fleet where none does.
  Option Cheapest(double time_s, int gpus, double margin);
  void ConsiderOtherSizes(double time_s, double margin);

  serving::Profile model_;
  PlannerSettings settings_;
  DemandForecast forecast_;
  std::map<int, CapacityTable> tables_;
  Pool pool_;
  std::deque<int> recent_wishes_;  // instances, in the last windows
  double distrust_ = 1;            // how much less the instances carry than the tables say
  double resized_at_s_ = 0;
};

}  // namespace gputriage::control
