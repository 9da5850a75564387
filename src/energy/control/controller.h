#pragma once

#include <optional>

#include "energy/control/clock_control.h"
#include "energy/control/cooling_mpc.h"
#include "energy/control/objective.h"
#include "energy/control/planner.h"

namespace gputriage::control {

struct ControllerSettings {
  serving::LatencyTargets targets;
  Objective objective = Objective::kEnergy;
  Pool pool;  // as it is handed over
  int fleet_gpus = 0;
  double boot_s = 0;
  // The layers that are on.
  bool sets_clocks = false;
  bool plans = false;
  bool sets_cooling = false;
  bool sets_flow = true;  // otherwise the cooling has only its supply temperature
  // The planner prices the plant, the cooling hears of planned starts, and routing and clocks hear of the heat.
  bool coordinated = false;
  std::optional<double> autoscaler_margin;
  bool paces_prompts = true;  // needs sight of the whole queue, which a limit in a router takes away
};

// Observations in, actions out. It reads no clock and touches no device, so a simulator and a live loop can both run
// it.
class Controller {
 public:
  static constexpr double kCoolingPeriodS = 60;

  // The profile and the site are the controller's models, not the truth.
  Controller(const serving::Profile& profile, const plant::Site& site, const ControllerSettings& settings);
  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;

  // A few times a second. Gives a command for each instance, or none where it does not set clocks.
  void Govern(double time_s, double step_s, std::span<const InstanceObservation> instances,
              std::vector<InstanceCommand>& commands);
  Pool WantedPool() const { return planner_ ? planner_->Wanted() : settings_.pool; }
  // `starting` marks the GPUs whose instances will soon serve.
  std::optional<plant::CoolingSetting> Cool(CoolingObservation observation, const std::vector<bool>& starting);
  // Whether full cooling is not enough. Where cooling and clocks have a controller each, the caller passes it on.
  bool CoolingIsShort() const { return clocks_.CoolingIsShort(); }
  void SetCoolingShort(bool is_short) { clocks_.SetCoolingShort(is_short); }

 private:
  double PowerPerGpuW(double time_s, double gpu_w) const;

  plant::Site site_;
  ControllerSettings settings_;
  ClockControl clocks_;
  std::optional<Planner> planner_;
  std::optional<CoolingMpc> cooling_;
  plant::CoolingSetting setting_;
};

}  // namespace gputriage::control
