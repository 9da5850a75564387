#include "energy/control/controller.h"

#include "energy/plant/steady.h"

namespace gputriage::control {

Controller::Controller(const serving::Profile& profile, const plant::Site& site, const ControllerSettings& settings)
    : site_(site),
      settings_(settings),
      clocks_(profile, {settings.targets, site.slowdown_c, settings.coordinated, settings.paces_prompts}),
      setting_{site.usual_supply_c} {
  if (settings.sets_cooling) cooling_.emplace(site, settings.fleet_gpus, settings.sets_flow);
  if (!settings.plans) return;
  const auto weight = [this](double time_s) {
    return settings_.objective == Objective::kCarbon ? site_.Co2KgPerKwhAt(time_s)
           : settings_.objective == Objective::kCost ? site_.PricePerKwhAt(time_s)
                                                     : 1;
  };
  planner_.emplace(
      profile,
      PlannerSettings{.targets = settings.targets,
                      .most_gpus = settings.fleet_gpus,
                      .boot_s = settings.boot_s,
                      .power_w = [this](double time_s, double gpu_w) { return PowerPerGpuW(time_s, gpu_w); },
                      .weight = weight,
                      .fixed_margin = settings.autoscaler_margin},
      settings.pool);
}

double Controller::PowerPerGpuW(double time_s, double gpu_w) const {
  if (!settings_.coordinated) return gpu_w + site_.host_w / plant::kGpusPerServer;
  return plant::SteadyServer(site_, {gpu_w}, setting_, site_.WeatherAt(time_s)).power.FacilityW() /
         plant::kGpusPerServer;
}

void Controller::Govern(double time_s, double step_s, std::span<const InstanceObservation> instances,
                        std::vector<InstanceCommand>& commands) {
  const Activity activity = clocks_.Step(step_s, instances, commands);
  if (!settings_.sets_clocks) commands.clear();
  if (planner_) planner_->Step(time_s, activity, step_s);
}

std::optional<plant::CoolingSetting> Controller::Cool(CoolingObservation observation,
                                                      const std::vector<bool>& starting) {
  if (!cooling_) return std::nullopt;
  if (settings_.coordinated) {
    double serving_w = 0;
    double serving = 0;
    for (std::size_t gpu = 0; gpu < starting.size(); ++gpu) {
      if (!observation.load[gpu].on || starting[gpu]) continue;
      serving_w += observation.load[gpu].power_w;
      ++serving;
    }
    observation.planned_load = observation.load;
    for (std::size_t gpu = 0; gpu < starting.size() && serving > 0; ++gpu) {
      if (starting[gpu]) observation.planned_load[gpu] = {serving_w / serving, true};
    }
  }
  const CoolingDecision decision = cooling_->Decide(observation);
  clocks_.SetCoolingShort(settings_.coordinated && !decision.feasible);
  return setting_ = decision.setting;
}

}  // namespace gputriage::control
