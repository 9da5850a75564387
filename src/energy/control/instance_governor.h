#pragma once

#include "energy/control/parking.h"
#include "energy/serving/workload.h"

namespace gputriage::control {

struct GovernorSettings {
  serving::LatencyTargets targets;
  double slowdown_c = 0;
  bool parks = false;
  bool paces_prompts = true;
};

// What happened between two observations.
struct Work {
  Activity activity;
  double busy_s = 0;
  double modelled_busy_s = 0;
};

// Sets one instance's clock and concurrency from its queue and temperature.
class InstanceGovernor {
 public:
  InstanceGovernor(const ClockLadder& ladder, const GovernorSettings& settings)
      : ladder_(&ladder), settings_(settings) {}

  // Adds to `work`.
  void Observe(const InstanceObservation& now, double step_s, Work& work);
  // `prompt_tokens_per_s` is what the router is expected to send it.
  InstanceCommand Decide(const FleetMood& mood, Standing standing, double prompt_tokens_per_s, double step_s);

 private:
  std::size_t RungForLatency(const FleetMood& mood, Standing standing, double prompt_tokens_per_s) const;
  void LimitForHeat(const FleetMood& mood, double step_s);
  std::uint32_t Concurrency() const;
  bool HoldsPrompts(const FleetMood& mood, double step_s) const;

  const ClockLadder* ladder_;
  GovernorSettings settings_;
  InstanceObservation last_;
  bool has_observed_ = false;
  std::size_t rung_ = kTopRung;
  double heat_limit_ = kTopRung;  // the highest rung allowed; it moves by fractions
  double stall_s_ = 0;            // how far the running sequences have lately fallen behind the token target
};

}  // namespace gputriage::control
