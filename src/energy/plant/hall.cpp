#include "energy/plant/hall.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/random.h"

namespace gputriage::plant {
namespace {

constexpr double kAirJPerM3C = 1190;
constexpr double kCrahOversupply = 1.1;
constexpr double kMostRecirculation = 0.85;
constexpr double kFlowAfterFailure = 0.5;
// Firmware raises the least speed in a warm room, for the parts that it does not measure.
constexpr double kWarmInletC = 25;
constexpr double kSpeedPerWarmC = 0.03;
// Above idle. A GPU that works at its lowest clock draws about twice this much more than an idle one at its highest.
constexpr double kFullyFedAboveIdleW = 30;
// The heaviest training run of Cooling Matters, and its burn, which needs no feeding.
constexpr double kHeaviestFedGpuW = 570;
constexpr double kBurningGpuW = 694;

// A host follows how busy its GPUs are, not their watts. So this is flat over all that a working GPU draws, and a lower
// clock saves no host power.
double FedShare(const Site& site, double gpu_w) {
  const double working = (gpu_w - site.idle_gpu_w) * (1 / kFullyFedAboveIdleW);
  const double short_of_burn = (kBurningGpuW - gpu_w) * (1 / (kBurningGpuW - kHeaviestFedGpuW));
  return std::clamp(std::min(working, short_of_burn), 0.0, 1.0);
}

// `rank` runs from 0 to 8 over a uniform distribution.
double ResistanceFactor(const Site& site, double rank) {
  return std::max(0.2, 1 + site.resistance_spread * std::numbers::sqrt3 * (2 * rank / kGpusPerServer - 1));
}

std::vector<double> RecirculationByServer(const Site& site, std::size_t servers) {
  const std::size_t in_rack = std::min(servers, static_cast<std::size_t>(site.servers_per_rack));
  std::vector<double> shares(servers);
  for (std::size_t i = 0; i < servers; ++i) {
    const double height = (static_cast<double>(i % in_rack) + 0.5) / static_cast<double>(in_rack);
    shares[i] = std::lerp(site.recirculation_bottom, site.recirculation_top, height);
  }
  return shares;
}

double Cube(double x) { return x * x * x; }

}  // namespace

// Each server gets one GPU from each eighth of the distribution, so a small fleet is as typical as a large one.
Fleet DrawFleet(const Site& site, std::size_t gpu_count) {
  Fleet fleet{.recirculation = RecirculationByServer(site, (gpu_count + kGpusPerServer - 1) / kGpusPerServer),
              .installed_servers = static_cast<double>(gpu_count) / kGpusPerServer};
  Random random(site.seed);
  std::array<double, kGpusPerServer> ranks{};
  std::iota(ranks.begin(), ranks.end(), 0);
  fleet.resistance_factors.reserve(gpu_count);
  for (std::size_t gpu = 0; gpu < gpu_count; ++gpu) {
    const std::size_t slot = gpu % kGpusPerServer;
    std::swap(ranks[slot], ranks[slot + random.Below(kGpusPerServer - slot)]);
    fleet.resistance_factors.push_back(ResistanceFactor(site, ranks[slot] + random.Uniform()));
  }
  return fleet;
}

Fleet TypicalRack(const Site& site, double installed_servers) {
  const auto servers = static_cast<std::size_t>(site.servers_per_rack);
  Fleet rack{std::vector<double>(servers * kGpusPerServer), RecirculationByServer(site, servers), installed_servers};
  for (std::size_t gpu = 0; gpu < rack.resistance_factors.size(); ++gpu) {
    rack.resistance_factors[gpu] = ResistanceFactor(site, static_cast<double>(gpu % kGpusPerServer) + 0.5);
  }
  return rack;
}

Duty DutyOf(const Site& site, std::span<const GpuLoad> load, std::span<const double> resistance_factors) {
  const double leakage_w = site.gpu.LeakageW(site.fan_target_c);
  Duty duty;
  for (std::size_t i = 0; i < load.size(); ++i) {
    if (!load[i].on) continue;
    duty.on_share += 1.0 / kGpusPerServer;
    duty.fed_share += (load[i].busy_share ? *load[i].busy_share : FedShare(site, load[i].power_w)) / kGpusPerServer;
    duty.worst_heat_w = std::max(duty.worst_heat_w, resistance_factors[i] * (load[i].power_w + leakage_w));
  }
  return duty;
}

Firmware::Firmware(const Site& site)
    : site_(site),
      full_resistance_c_per_w_(site.gpu.ResistanceCPerW()),
      idle_resistance_c_per_w_(site.gpu.ResistanceCPerW(site.least_fan_speed)) {}

double Firmware::SpeedFor(double worst_heat_w, double inlet_c, double flow_per_speed) const {
  const double least = std::min(1.0, site_.least_fan_speed + kSpeedPerWarmC * std::max(0.0, inlet_c - kWarmInletC));
  const double allowed_rise_c = site_.fan_target_c - inlet_c - site_.gpu.offset_c;
  // The two ends need no power function, and most steps are at one of them.
  if (flow_per_speed == 1 && worst_heat_w * idle_resistance_c_per_w_ <= allowed_rise_c) return least;
  if (worst_heat_w * full_resistance_c_per_w_ >= allowed_rise_c) return 1;
  // The inverse of HeatModel::ResistanceCPerW.
  const double share = site_.gpu.convective_share;
  const double convective = allowed_rise_c / (worst_heat_w * full_resistance_c_per_w_) - (1 - share);
  return std::clamp(std::pow(share / convective, 1 / site_.gpu.flow_exponent) / flow_per_speed, least, 1.0);
}

ServerFlow Firmware::Respond(double worst_heat_w, double inlet_c, double coolant_flow, bool failed) const {
  const double kept = failed ? kFlowAfterFailure : 1;
  if (site_.liquid) return {site_.least_fan_speed, site_.least_fan_speed, coolant_flow * kept};
  const double speed = SpeedFor(worst_heat_w, inlet_c, kept);
  return {speed, speed * kept, speed * kept};
}

CoolantFlow CoolantFlowFor(const Site& site, const Fleet& fleet, std::span<const GpuLoad> load,
                           std::optional<double> setting) {
  if (!site.liquid || load.empty()) return {};
  double on_gpus = 0;
  double power_w = 0;
  for (const GpuLoad& gpu : load) {
    on_gpus += gpu.on ? 1 : 0;
    power_w += gpu.on ? gpu.power_w : 0;
  }
  const double installed_gpus = fleet.installed_servers * kGpusPerServer;
  const double demand = power_w / (installed_gpus * site.design_gpu_w);
  const double flow = std::clamp(setting.value_or(demand), site.min_flow, site.max_flow);
  return {flow, std::min(site.max_flow, flow * installed_gpus / std::max(on_gpus, 1.0))};
}

double HallBalance::InletRiseC(double recirculation) const {
  return std::min(recirculation + starvation, kMostRecirculation) * hot_aisle_rise_c;
}

HallBalance BalanceHall(const Site& site, const Fleet& fleet, const ServerTotals& totals,
                        std::optional<double> flow_setting, const CoolantFlow& coolant) {
  const double installed = fleet.installed_servers;
  if (installed == 0) return {};
  HallBalance hall;
  PowerFlows& power = hall.power;
  power.gpu_w = totals.gpu_w;
  power.host_w = totals.on * site.host_w + totals.fed * site.host_busy_w + (installed - totals.on) * site.off_w;
  power.server_fan_w = totals.fan_speed_cubed * site.server_fan_w;
  const double inside_w = power.gpu_w + power.host_w + power.server_fan_w;
  const double wall_w = inside_w / site.supply_efficiency;
  power.loss_w = wall_w / site.ups_efficiency - inside_w;

  const double demand = totals.air / installed;
  const double crah_flow =
      std::clamp(site.liquid ? demand : flow_setting.value_or(demand), site.min_flow, site.max_flow);
  const double crah_w =
      installed * kCrahOversupply * site.server_airflow_m3_per_s * site.crah_w_per_m3_per_s * Cube(crah_flow);
  const double cdu_w = installed * site.cdu_pump_w * Cube(coolant.of_design);
  power.cooling_w = crah_w + cdu_w;
  hall.flow = site.liquid ? coolant.of_design : crah_flow;

  const double plate_heat_w = site.liquid ? (1 - site.air_share) * (power.gpu_w + power.host_w) : 0;
  hall.coolant_heat_w = plate_heat_w + cdu_w;
  hall.air_heat_w = power.FacilityW() - hall.coolant_heat_w;
  if (site.liquid || totals.air == 0) return hall;

  hall.starvation = std::max(0.0, 1 - kCrahOversupply * crah_flow / demand);
  const double returned = std::min(totals.recirculated_air / totals.air + hall.starvation, kMostRecirculation);
  // Servers that are off move no air, so their few watts reach the CRAH without passing through a rack.
  const double exhaust_w = wall_w - (installed - totals.on) * site.off_w / site.supply_efficiency;
  hall.hot_aisle_rise_c = exhaust_w / (kAirJPerM3C * site.server_airflow_m3_per_s * totals.air * (1 - returned));
  return hall;
}

}  // namespace gputriage::plant
