#include "energy/control/controller.h"

namespace gputriage::control {

Controller::Controller(const serving::Profile& profile, const plant::Site& site, const ControllerSettings& settings)
    : site_(site),
      settings_(settings),
      clocks_(profile, {settings.targets, site.slowdown_c, settings.parks, settings.paces_prompts}) {
  if (settings.sets_cooling) cooling_.emplace(site, settings.fleet_gpus, settings.sets_flow);
  if (settings.plans) {
    planner_.emplace(
        profile, PlannerSettings{settings.targets, settings.fleet_gpus, settings.boot_s, settings.autoscaler_margin},
        settings.pool);
    planner_->Recall(settings.past);
  }
}

void Controller::Govern(double step_s, std::span<const InstanceObservation> instances,
                        std::vector<InstanceCommand>& commands) {
  const Activity activity = clocks_.Step(step_s, instances, commands);
  if (!settings_.sets_clocks) commands.clear();
  if (planner_) planner_->Step(activity, clocks_.HasFallenBack(), step_s);
}

std::optional<plant::CoolingSetting> Controller::Cool(CoolingObservation observation) {
  if (!cooling_) return std::nullopt;
  // The water loops hold some minutes of heat, which the chiller can take out while there is power to spare.
  constexpr double kCoolAheadS = 1800;
  const double time_s = observation.time_s;
  observation.stores_cold =
      settings_.coordinated && site_.PowerLimitWAt(time_s + kCoolAheadS) < site_.PowerLimitWAt(time_s);
  const CoolingDecision decision = cooling_->Decide(observation);
  clocks_.SetCoolingShort(settings_.coordinated && !decision.feasible);
  return decision.setting;
}

LearntState Controller::Learnt() const {
  LearntState learnt = {{"clocks", clocks_.Learnt()}};
  if (planner_) learnt["demand"] = planner_->Learnt();
  return learnt;
}

void Controller::Resume(const LearntState& learnt) {
  if (const auto found = learnt.find("clocks"); found != learnt.end()) clocks_.Resume(found->second);
  if (const auto found = learnt.find("demand"); found != learnt.end() && planner_) planner_->Resume(found->second);
}

}  // namespace gputriage::control
