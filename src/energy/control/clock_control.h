#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "energy/control/instance_governor.h"
#include "energy/control/late_budget.h"

namespace gputriage::control {

// The fast layer: a governor for each instance, and what they share.
class ClockControl {
 public:
  ClockControl(serving::Profile model, const GovernorSettings& settings)
      : model_(std::move(model)), settings_(settings) {}
  // The governors point to the ladders.
  ClockControl(const ClockControl&) = delete;
  ClockControl& operator=(const ClockControl&) = delete;

  // Gives a command for each observation. Returns the whole fleet's activity.
  Activity Step(double step_s, std::span<const InstanceObservation> instances, std::vector<InstanceCommand>& commands);

  bool HasFallenBack() const { return first_tokens_.IsOverdrawn() || gaps_.IsOverdrawn(); }
  void SetCeiling(double ceiling) { mood_.highest_rung = ceiling * kTopRung; }
  bool CoolingIsShort() const { return mood_.cooling_is_short; }
  void SetCoolingShort(bool is_short) { mood_.cooling_is_short = is_short; }

  std::vector<double> Learnt() const;
  void Resume(const std::vector<double>& learnt);

 private:
  InstanceGovernor& GovernorOf(const InstanceObservation& instance);
  void Remember(const Work& work, double step_s);
  void UpdateMood();
  bool ServesOnlySingleTokens() const;

  serving::Profile model_;
  GovernorSettings settings_;
  std::map<int, ClockLadder> ladders_;                                      // by GPUs
  std::vector<std::pair<int, std::optional<InstanceGovernor>>> governors_;  // by id, with their GPUs
  Parking parking_;
  std::vector<Standing> standings_;
  FleetMood mood_;
  LateBudget first_tokens_;
  LateBudget gaps_;
  // Prompt tokens that arrive, over three lengths of memory.
  double recent_tokens_per_s_ = 0;
  double lasting_tokens_per_s_ = 0;
  double usual_tokens_per_s_ = 0;
  double finished_ = 0;
  bool has_seen_a_gap_ = false;
  double busy_s_ = 1;
  double modelled_busy_s_ = 1;
};

}  // namespace gputriage::control
