#include "energy/plant/plant.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "energy/plant/settle.h"

namespace gputriage::plant {
namespace {

constexpr double kStepS = 1;
constexpr double kInletLagS = 30;
constexpr double kFanLagS = 10;
// Making a stepper costs more than stepping a server, so flows are rounded to this many levels.
constexpr int kFlowLevels = 1000;

}  // namespace

struct Plant::State {
  State(Site given, std::size_t gpu_count)
      : site(std::move(given)),
        fleet(DrawFleet(site, gpu_count)),
        firmware(site),
        water(site, fleet.installed_servers) {}

  void StepServer(std::size_t index, std::span<const GpuLoad> load, double coolant_flow, bool failed,
                  ServerTotals& totals);

  Site site;
  Fleet fleet;
  Firmware firmware;
  WaterSide water;
  double inlet_gain = -std::expm1(-kStepS / kInletLagS);
  double fan_gain = -std::expm1(-kStepS / kFanLagS);

  std::vector<thermal::HeatStepper> steppers;  // by level of flow
  std::vector<double> worst_heat_w;            // by server, as its firmware has seen it lately
  std::vector<thermal::HeatState> heat;
  std::vector<double> gpu_c;
  std::vector<double> inlet_c;
  double flow = 0;
};

void Plant::State::StepServer(std::size_t index, std::span<const GpuLoad> load, double coolant_flow, bool failed,
                              ServerTotals& totals) {
  const auto gpus = OfServer(load, index);
  const auto factors = OfServer(std::span<const double>(fleet.resistance_factors), index);
  const Duty duty = DutyOf(site, gpus, factors);
  double& seen_w = worst_heat_w[index];
  seen_w += fan_gain * (duty.worst_heat_w - seen_w);
  // The decay of a server that is off would end in subnormal numbers, which are very slow.
  if (seen_w < 1e-6) seen_w = 0;
  const ServerFlow server_flow = firmware.Respond(seen_w, inlet_c[index], coolant_flow, failed);
  totals.Add(duty, server_flow, fleet.recirculation[index]);
  const thermal::HeatStepper& stepper =
      steppers.at(static_cast<std::size_t>(std::lrint(server_flow.past_gpus * kFlowLevels)));
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    const std::size_t gpu = index * kGpusPerServer + i;
    const double leakage_w = site.gpu.LeakageW(heat[gpu].temp_c);
    const double heat_w = gpus[i].on ? std::max(0.0, gpus[i].power_w + leakage_w) : 0;
    totals.gpu_w += heat_w;
    // A GPU with more resistance warms like the typical one with more heat, so a server's GPUs share one stepper.
    // The microwatt keeps the rises out of the subnormal numbers too.
    const double temp_c = stepper.Step(heat[gpu], factors[i] * heat_w - leakage_w + 1e-6, inlet_c[index]);
    gpu_c[gpu] = heat[gpu].temp_c = std::min(temp_c, kHottestGpuC);
  }
}

Plant::Plant(const Site& site, std::span<const GpuLoad> load, const CoolingSetting& setting)
    : state_(std::make_unique<State>(site, load.size())) {
  State& state = *state_;
  SettledHall settled = Settle(site, state.fleet, load, setting, site.WeatherAt(0), state.water);
  state.gpu_c = std::move(settled.gpu_c);
  state.inlet_c = std::move(settled.inlet_c);
  state.flow = settled.point.flow;
  const std::span<const double> factors = state.fleet.resistance_factors;
  for (std::size_t server = 0; server < state.inlet_c.size(); ++server) {
    state.worst_heat_w.push_back(DutyOf(site, OfServer(load, server), OfServer(factors, server)).worst_heat_w);
  }
  for (int level = 0; level <= std::ceil(std::max(1.0, site.max_flow) * kFlowLevels); ++level) {
    state.steppers.emplace_back(site.gpu, kStepS, static_cast<double>(level) / kFlowLevels);
  }
  const double resistance_c_per_w = site.gpu.ResistanceCPerW();
  for (std::size_t gpu = 0; gpu < load.size(); ++gpu) {
    thermal::HeatState& heat = state.heat.emplace_back(thermal::HeatState{.temp_c = state.gpu_c[gpu]});
    const double rise_c = heat.temp_c - state.inlet_c[gpu / kGpusPerServer] - site.gpu.offset_c;
    for (std::size_t pole = 0; pole < thermal::kMostPoles; ++pole) {
      heat.rise_c[pole] = rise_c * site.gpu.poles[pole].resistance_c_per_w / resistance_c_per_w;
    }
  }
}

Plant::~Plant() = default;

PowerFlows Plant::Step(double time_s, std::span<const GpuLoad> load, const CoolingSetting& setting,
                       const Faults& faults) {
  State& state = *state_;
  if (load.size() != state.gpu_c.size()) throw std::logic_error("the plant was built for another number of GPUs");
  const CoolantFlow coolant = CoolantFlowFor(state.site, state.fleet, load, setting.flow);
  ServerTotals totals;
  for (std::size_t server = 0; server < state.inlet_c.size(); ++server) {
    state.StepServer(server, load, coolant.in_server, faults.failed_fan_server == static_cast<int>(server), totals);
  }
  const HallBalance hall = BalanceHall(state.site, state.fleet, totals, setting.flow, coolant);
  state.flow = hall.flow;

  Weather weather = state.site.WeatherAt(time_s);
  for (double* temp_c : {&weather.dry_bulb_c, &weather.wet_bulb_c, &weather.dew_point_c}) {
    *temp_c += faults.weather_offset_c;
  }
  PowerFlows power = hall.power;
  power.cooling_w += state.water.Step(hall, setting.supply_c, weather, faults.chiller_tripped);

  const double gain = state.site.liquid ? 1 : state.inlet_gain;
  for (std::size_t server = 0; server < state.inlet_c.size(); ++server) {
    const double settled_c = state.water.SupplyC() + hall.InletRiseC(state.fleet.recirculation[server]);
    state.inlet_c[server] += gain * (settled_c - state.inlet_c[server]);
  }
  return power;
}

std::span<const double> Plant::GpuTempsC() const { return state_->gpu_c; }
std::span<const double> Plant::InletTempsC() const { return state_->inlet_c; }
double Plant::SupplyC() const { return state_->water.SupplyC(); }
double Plant::Flow() const { return state_->flow; }
double Plant::RejectedW() const { return state_->water.RejectedW(); }
double Plant::StoredJ() const { return state_->water.StoredJ(); }

}  // namespace gputriage::plant
