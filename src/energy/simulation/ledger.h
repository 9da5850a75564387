#pragma once

#include "energy/simulation/cluster.h"
#include "energy/simulation/study.h"

namespace gputriage::simulation {

// Adds up a run, second by second, and keeps its course over time.
class Ledger {
 public:
  Ledger(const plant::Site& site, const serving::LatencyTargets& targets, double duration_s);

  // The instances write here.
  serving::ServiceLog& Log() { return recent_; }

  void CountArrival() { ++recent_arrivals_; }
  void CountThrottled(int gpus) { result_.throttled_s += gpus; }
  void AddSecond(double time_s, const plant::PowerFlows& power, const plant::Plant& plant,
                 const std::vector<Server>& servers);

  // `stored_j` is how much more heat the plant holds than when the run began. Removing it is part of the run's cost.
  PolicyResult Finish(double stored_j);
  const serving::ServiceLog& Total() const { return total_; }

 private:
  void CheckLimits(double time_s, const plant::PowerFlows& power, const plant::Plant& plant);
  void CloseMoment();

  const plant::Site& site_;
  double moment_s_;
  serving::ServiceLog recent_;
  serving::ServiceLog total_;
  PolicyResult result_;
  Moment sums_;
  double minute_over_w_ = 0;  // summed over its seconds
  double minute_over_c_ = 0;
  double recent_s_ = 0;
  double total_s_ = 0;
  std::uint64_t recent_arrivals_ = 0;
  std::uint64_t arrivals_ = 0;
};

}  // namespace gputriage::simulation
