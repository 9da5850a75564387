#include "energy/control/cooling_mpc.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "energy/control/cooling_search.h"
#include "energy/control/gain_check.h"
#include "energy/control/sensor_bias.h"

namespace gputriage::control {
namespace {

using plant::CoolingSetting;

constexpr double kShortestHorizonS = 900;
constexpr double kSupplyRateCPerS = 0.5 / 60;
constexpr double kLongestStepS = 120;  // a pause between decisions earns no larger move
constexpr double kFlowRaise = 0.1;
constexpr double kAlarmC = 1.5;  // a reading this far past its limit is not noise
// In between, the search moves from the last best point, which costs a tenth as much.
constexpr int kDecisionsPerWholeSearch = 15;
// An idler GPU says little about how hot it would run when busy.
constexpr double kBusyShareOfHottest = 0.8;

// Fails every comparison where there is no reading.
double HighestC(const std::vector<double>& readings_c) {
  double highest_c = std::numeric_limits<double>::quiet_NaN();
  for (const double reading_c : readings_c) {
    if (std::isfinite(reading_c) && !(reading_c <= highest_c)) highest_c = reading_c;
  }
  return highest_c;
}

double ReadingC(const std::vector<double>& readings_c, std::size_t i) {
  return i < readings_c.size() ? readings_c[i] : std::numeric_limits<double>::quiet_NaN();
}

}  // namespace

struct CoolingMpc::State {
  State(const plant::Site& site, std::size_t gpus, bool sets_flow)
      : model(site),
        search(site, sets_flow),
        forecast(std::max(kShortestHorizonS, 2 * site.loop_lag_s)),
        gain(2 * site.loop_lag_s),
        gpu_sensors(gpus),
        inlet_sensors((gpus + plant::kGpusPerServer - 1) / plant::kGpusPerServer),
        applied{site.usual_supply_c, std::nullopt} {
    outlook.weather = site.weather;
  }

  void Observe(const CoolingObservation& observation);
  void LearnBiases(const CoolingObservation& observation, const FleetHeat& now);
  CoolingSetting ChooseTarget(const CoolingObservation& observation);
  CoolingSetting Approach(CoolingSetting goal, double elapsed_s) const;

  plant::Site model;
  CoolingSearch search;
  HeatForecast forecast;
  GainCheck gain;
  std::vector<SensorBias> gpu_sensors;
  std::vector<SensorBias> inlet_sensors;
  CoolingOutlook outlook;
  CoolingSetting applied;
  std::optional<CoolingSetting> target;
  std::optional<double> last_time_s;
  double delivered_c = 0;
  bool blind = false;  // most sensors are lost
  bool was_full = false;
  int decisions = 0;
};

void CoolingMpc::State::Observe(const CoolingObservation& observation) {
  const plant::Weather& weather = observation.weather;
  if (std::isfinite(weather.dry_bulb_c + weather.wet_bulb_c + weather.dew_point_c)) outlook.weather = weather;
  delivered_c = std::isfinite(observation.supply_c) ? observation.supply_c : applied.supply_c;
  const FleetHeat now = SummariseHeat(observation.load, model.design_gpu_w);
  outlook.heat = forecast.Update(observation.time_s, now);
  const CoolingSetting usual = search.Usual(outlook.weather);
  const double servers = static_cast<double>(gpu_sensors.size()) / plant::kGpusPerServer;
  gain.Add(observation.time_s, !applied.flow && applied.supply_c == usual.supply_c, observation.facility_w,
           servers * plant::SteadyServer(model, now.mean, usual, outlook.weather).power.FacilityW());
  LearnBiases(observation, now);
}

void CoolingMpc::State::LearnBiases(const CoolingObservation& observation, const FleetHeat& now) {
  const CoolingSetting delivered{delivered_c, applied.flow};
  const double gpu_c =
      plant::SteadyServer(model, {now.hottest_gpu_w, now.mean.on_share}, delivered, outlook.weather).max_gpu_c;
  const double inlet_c = plant::SteadyServer(model, now.mean, delivered, outlook.weather).max_inlet_c;
  std::size_t busy = 0;
  std::size_t lost = 0;
  for (std::size_t i = 0; i < std::min(gpu_sensors.size(), observation.load.size()); ++i) {
    const plant::GpuLoad& load = observation.load[i];
    if (!load.on || load.power_w < kBusyShareOfHottest * now.hottest_gpu_w) continue;
    gpu_sensors[i].Update(ReadingC(observation.gpu_temps_c, i), gpu_c);
    ++busy;
    lost += gpu_sensors[i].Lost() ? 1 : 0;
  }
  for (std::size_t i = 0; i < inlet_sensors.size(); ++i)
    inlet_sensors[i].Update(ReadingC(observation.inlet_temps_c, i), inlet_c);
  blind = observation.load.empty() || 2 * lost > busy;
  outlook.gpu_bias_c = WorstBiasC(gpu_sensors);
  outlook.inlet_bias_c = WorstBiasC(inlet_sensors);
}

CoolingSetting CoolingMpc::State::ChooseTarget(const CoolingObservation& observation) {
  const CoolingSetting usual = search.Usual(outlook.weather);
  if (observation.stores_cold) return CoolingSetting{search.Fullest(outlook.weather).supply_c};
  if (blind || gain.Forbids(observation.time_s)) return usual;
  const bool look_widely = decisions++ % kDecisionsPerWholeSearch == 0;
  return search.Best(outlook, target && !look_widely ? target : search.Best(outlook, std::nullopt));
}

// The supply moves slowly and arrives late. Until it has, the flow, which acts at once, must hold the limits.
CoolingSetting CoolingMpc::State::Approach(CoolingSetting goal, double elapsed_s) const {
  const double step_c = kSupplyRateCPerS * std::clamp(elapsed_s, 0.0, kLongestStepS);
  const double supply_c = std::max(std::clamp(goal.supply_c, applied.supply_c - step_c, applied.supply_c + step_c),
                                   search.Fullest(outlook.weather).supply_c);
  CoolingSetting meanwhile{std::max(supply_c, delivered_c), goal.flow};
  while (meanwhile.flow && *meanwhile.flow < model.max_flow && !search.WithinLimits(meanwhile, outlook))
    meanwhile.flow = std::min(*meanwhile.flow + kFlowRaise, model.max_flow);
  return {supply_c, meanwhile.flow};
}

CoolingMpc::CoolingMpc(const plant::Site& model, int gpu_count, bool sets_flow)
    : state_(std::make_unique<State>(model, static_cast<std::size_t>(gpu_count), sets_flow)) {}

CoolingMpc::~CoolingMpc() = default;

CoolingDecision CoolingMpc::Decide(const CoolingObservation& observation) {
  State& state = *state_;
  state.Observe(observation);
  const double elapsed_s = observation.time_s - state.last_time_s.value_or(observation.time_s - 60);
  state.last_time_s = observation.time_s;
  // A hot reading counts even from a sensor that looks stuck: a throttled GPU also holds one temperature.
  const double limit_c = state.model.slowdown_c - kGpuMarginC;
  const bool gpu_hot = HighestC(observation.gpu_temps_c) > limit_c + kAlarmC;
  const bool inlet_hot = HighestC(observation.inlet_temps_c) > state.model.max_inlet_c + kAlarmC;
  state.target = gpu_hot || inlet_hot ? std::nullopt : std::optional(state.ChooseTarget(observation));
  const bool still_hot = gpu_hot && state.was_full;
  state.was_full = !state.target;
  if (state.target) return {state.applied = state.Approach(*state.target, elapsed_s), true};
  state.applied = state.search.Fullest(state.outlook.weather);
  return {state.applied, !still_hot && state.search.HottestGpuC(state.applied, state.outlook) < state.model.slowdown_c};
}

}  // namespace gputriage::control
