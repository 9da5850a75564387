#pragma once

#include <map>
#include <optional>
#include <string>

#include "energy/control/clock_control.h"
#include "energy/control/cooling_mpc.h"
#include "energy/control/limit_keeper.h"
#include "energy/control/planner.h"

namespace gputriage::control {

struct ControllerSettings {
  serving::LatencyTargets targets;
  Pool pool;  // as it is handed over
  int fleet_gpus = 0;
  double boot_s = 0;
  // The layers that are on.
  bool sets_clocks = false;
  bool plans = false;  // powers instances off and on
  bool sets_cooling = false;
  bool sets_flow = true;  // otherwise the cooling has only its supply temperature
  // The clocks hear of the meter and the heat, and the cooling hears of the limits.
  bool coordinated = false;
  std::optional<double> autoscaler_margin;
  bool parks = false;         // packs the traffic onto as few instances as pays, through their routing weights
  bool paces_prompts = true;  // needs sight of the whole queue, which a limit in a router takes away
  std::vector<Demand> past;   // in each forecast window before the start
};

// What outlives a restart, by name.
using LearntState = std::map<std::string, std::vector<double>>;

// Observations in, actions out. It reads no clock and touches no device, so a simulator and a live loop can both run
// it.
class Controller {
 public:
  static constexpr double kCoolingPeriodS = 60;

  // The profile and the site are the controller's models, not the truth.
  Controller(const serving::Profile& profile, const plant::Site& site, const ControllerSettings& settings);

  // A few times a second. Gives a command for each instance, or none where it does not set clocks.
  void Govern(double step_s, std::span<const InstanceObservation> instances, std::vector<InstanceCommand>& commands);
  // A target is being missed, and the budget cannot pay for it: every instance is open and at the highest clock.
  bool HasFallenBack() const { return clocks_.HasFallenBack(); }
  Pool WantedPool() const { return planner_ ? planner_->Wanted() : settings_.pool; }
  // The highest clock that the building allows, from 0 for the lowest to 1.
  void SetCeiling(double ceiling) { clocks_.SetCeiling(ceiling); }

  std::optional<plant::CoolingSetting> Cool(CoolingObservation observation);
  // Whether full cooling is not enough. Where cooling and clocks have a controller each, the caller passes it on.
  bool CoolingIsShort() const { return clocks_.CoolingIsShort(); }
  void SetCoolingShort(bool is_short) { clocks_.SetCoolingShort(is_short); }

  LearntState Learnt() const;
  // Entries that it does not know, or that are of another length, are ignored.
  void Resume(const LearntState& learnt);

 private:
  plant::Site site_;
  ControllerSettings settings_;
  ClockControl clocks_;
  std::optional<Planner> planner_;
  std::optional<CoolingMpc> cooling_;
};

}  // namespace gputriage::control
