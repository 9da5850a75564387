#pragma once

#include <map>
#include <span>
#include <vector>

#include "energy/control/instance_governor.h"

namespace gputriage::control {

// The fast layer: a governor for each instance, and what they share.
class ClockControl {
 public:
  ClockControl(serving::Profile model, const GovernorSettings& settings)
      : model_(std::move(model)), settings_(settings) {}

  // Gives a command for each observation. Returns the whole fleet's activity.
  Activity Step(double step_s, std::span<const InstanceObservation> instances, std::vector<InstanceCommand>& commands);

  bool CoolingIsShort() const { return mood_.cooling_is_short; }
  void SetCoolingShort(bool is_short) { mood_.cooling_is_short = is_short; }

 private:
  void UpdateMood(const Activity& activity, double gpus, double step_s);

  serving::Profile model_;
  GovernorSettings settings_;
  std::map<int, ClockLadder> ladders_;                                      // by GPUs
  std::vector<std::pair<int, std::optional<InstanceGovernor>>> governors_;  // by id, with their GPUs
  FleetMood mood_;
  double recent_tokens_per_s_ = 0;
  double lasting_tokens_per_s_ = 0;
  Activity remembered_;
  double long_late_ = 0;
  double long_finished_ = 0;
};

}  // namespace gputriage::control
