#include "energy/plant/steady.h"

#include <algorithm>
#include <cmath>

#include "energy/plant/settle.h"

namespace gputriage::plant {
namespace {

constexpr int kMostPasses = 200;
constexpr double kSettledC = 0.002;

// HeatModel::SteadyTempC, for a resistance that is already known.
double GpuTempC(const thermal::HeatModel& model, double resistance_c_per_w, double power_w, double inlet_c) {
  const double base_c = inlet_c + model.offset_c;
  const double damping = 1 - resistance_c_per_w * model.leakage_w_per_c;
  if (damping <= 0) return kHottestGpuC;
  return std::min(kHottestGpuC,
                  base_c + resistance_c_per_w * std::max(0.0, power_w + model.LeakageW(base_c)) / damping);
}

// Settles fans and GPUs at the present inlet temperatures.
ServerTotals SettleServers(const Site& site, const Fleet& fleet, const Firmware& firmware,
                           std::span<const GpuLoad> load, double coolant_flow, SettledHall& hall) {
  ServerTotals totals;
  hall.point.max_fan_speed = 0;
  for (std::size_t server = 0; server < hall.inlet_c.size(); ++server) {
    const auto gpus = OfServer(load, server);
    const auto factors = OfServer(std::span(fleet.resistance_factors), server);
    const auto temps_c = OfServer(std::span(hall.gpu_c), server);
    const double inlet_c = hall.inlet_c[server];
    const Duty duty = DutyOf(site, gpus, factors);
    const ServerFlow flow = firmware.Respond(duty.worst_heat_w, inlet_c, coolant_flow, false);
    totals.Add(duty, flow, fleet.recirculation[server]);
    if (duty.on_share > 0) hall.point.max_fan_speed = std::max(hall.point.max_fan_speed, flow.fan_speed);
    const double resistance_c_per_w = site.gpu.ResistanceCPerW(flow.past_gpus);
    for (std::size_t i = 0; i < gpus.size(); ++i) {
      temps_c[i] = inlet_c + site.gpu.offset_c;
      if (!gpus[i].on) continue;
      temps_c[i] = GpuTempC(site.gpu, resistance_c_per_w * factors[i], gpus[i].power_w, inlet_c);
      totals.gpu_w += std::max(0.0, gpus[i].power_w + site.gpu.LeakageW(temps_c[i]));
    }
  }
  return totals;
}

void SummariseTemperatures(std::span<const GpuLoad> load, SettledHall& hall) {
  SteadyPoint& point = hall.point;
  point.max_gpu_c = point.max_inlet_c = point.supply_c;
  double count = 0;
  for (std::size_t gpu = 0; gpu < load.size(); ++gpu) {
    if (!load[gpu].on) continue;
    const double inlet_c = hall.inlet_c[gpu / kGpusPerServer];
    ++count;
    point.mean_gpu_c += hall.gpu_c[gpu];
    point.mean_inlet_c += inlet_c;
    point.max_gpu_c = std::max(point.max_gpu_c, hall.gpu_c[gpu]);
    point.max_inlet_c = std::max(point.max_inlet_c, inlet_c);
  }
  point.mean_gpu_c = count > 0 ? point.mean_gpu_c / count : point.supply_c;
  point.mean_inlet_c = count > 0 ? point.mean_inlet_c / count : point.supply_c;
}

}  // namespace

SettledHall Settle(const Site& site, const Fleet& fleet, std::span<const GpuLoad> load, const CoolingSetting& setting,
                   const Weather& weather, WaterSide& water) {
  SettledHall hall;
  hall.gpu_c.resize(load.size());
  hall.inlet_c.assign(fleet.recirculation.size(), SupplyTargetC(site, setting.supply_c, weather));
  const Firmware firmware(site);
  const CoolantFlow coolant = CoolantFlowFor(site, fleet, load, setting.flow);
  double water_side_w = 0;
  double pace = 1;
  double last_error_c = 0;
  for (int pass = 0; pass < kMostPasses; ++pass) {
    const ServerTotals totals = SettleServers(site, fleet, firmware, load, coolant.in_server, hall);
    hall.balance = BalanceHall(site, fleet, totals, setting.flow, coolant);
    water_side_w = water.Settle(hall.balance, setting.supply_c, weather);
    double error_c = 0;
    for (std::size_t server = 0; server < hall.inlet_c.size(); ++server) {
      const double gap_c =
          water.SupplyC() + hall.balance.InletRiseC(fleet.recirculation[server]) - hall.inlet_c[server];
      hall.inlet_c[server] += pace * gap_c;
      if (std::abs(gap_c) > std::abs(error_c)) error_c = gap_c;
    }
    if (std::abs(error_c) < kSettledC) break;
    // Warm inlets speed the fans up, which cools the inlets: full steps can swing for ever.
    if (error_c * last_error_c < 0) pace *= 0.8;
    last_error_c = error_c;
  }
  hall.point.power = hall.balance.power;
  hall.point.power.cooling_w += water_side_w;
  hall.point.supply_c = water.SupplyC();
  hall.point.flow = hall.balance.flow;
  SummariseTemperatures(load, hall);
  return hall;
}

SteadyPoint SteadyState(const Site& site, std::span<const GpuLoad> load, const CoolingSetting& setting,
                        const Weather& weather) {
  const Fleet fleet = DrawFleet(site, load.size());
  WaterSide water(site, fleet.installed_servers);
  return Settle(site, fleet, load, setting, weather, water).point;
}

SteadyPoint SteadyServer(const Site& site, ServerLoad load, const CoolingSetting& setting, const Weather& weather) {
  const bool on = load.on_share > 0;
  const Fleet rack = TypicalRack(site, site.servers_per_rack / (on ? std::min(load.on_share, 1.0) : 1));
  const std::vector<GpuLoad> gpus(rack.resistance_factors.size(), {load.gpu_power_w, on});
  WaterSide water(site, rack.installed_servers);
  SteadyPoint point = Settle(site, rack, gpus, setting, weather, water).point;
  PowerFlows& power = point.power;
  for (double* part_w : {&power.gpu_w, &power.host_w, &power.server_fan_w, &power.cooling_w, &power.loss_w}) {
    *part_w /= rack.installed_servers;
  }
  return point;
}

}  // namespace gputriage::plant
