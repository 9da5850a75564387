#include "energy/control/cooling_search.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace gputriage::control {
namespace {

using plant::CoolingSetting;

constexpr double kLeastGain = 0.002;  // of the facility's power, for which the usual setting is left
// This near the fans' target, a warmer supply costs what their firmware decides, which the model only guesses.
constexpr double kNearFanTargetC = 3;
constexpr double kInletMarginC = 0.2;
constexpr double kDoubt = 0.15;
// Of the gain that the model expects, the most that a doubt may turn into a loss.
constexpr double kRiskedShare = 0.15;
// A fixed airflow can starve servers whose fans run faster than modelled.
constexpr double kFixedAirflowMarginC = 1.5;
constexpr double kPullDownPaybackS = 3600;
constexpr double kSupplyStepC = 0.5;
constexpr double kFlowStep = 0.05;
constexpr int kGridSupplies = 7;
constexpr int kGridFlows = 5;

// With a positive `error`, heat costs the servers more and cooling costs the plant less. The approaches err by
// themselves, because they move the point where free cooling ends.
plant::Site Tilted(plant::Site site, double error, double approach_error) {
  site.gpu = site.gpu.WithResistanceTimes(1 + error);
  site.gpu.leakage_w_per_c *= 1 + error;
  site.server_fan_w *= 1 + error;
  site.chiller_cop *= 1 + error;
  site.crah_w_per_m3_per_s *= 1 - error;
  site.cdu_pump_w *= 1 - error;
  site.crah_approach_c *= 1 + approach_error;
  site.cdu_approach_c *= 1 + approach_error;
  site.tower_approach_c *= 1 + approach_error;
  return site;
}

// For each server: the chiller's work to pull the loop down from the usual supply, spread over the time in which it
// must pay back.
double PullDownW(const plant::Site& site, double supply_c) {
  const double loop_j_per_c =
      (plant::kGpusPerServer * site.design_gpu_w + site.host_w) * site.loop_lag_s / plant::kWaterRangeC;
  return std::max(0.0, site.usual_supply_c - supply_c) * loop_j_per_c / site.chiller_cop / kPullDownPaybackS;
}

double PowerW(const plant::Site& site, const CoolingSetting& setting, const CoolingOutlook& outlook) {
  return plant::SteadyServer(site, outlook.heat.expected.mean, setting, outlook.weather).power.FacilityW() +
         PullDownW(site, setting.supply_c);
}

std::vector<double> Spread(double low, double high, int count) {
  std::vector<double> values(static_cast<std::size_t>(count));
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = std::lerp(low, high, static_cast<double>(i) / (count - 1));
  return values;
}

std::vector<double> Around(double centre, double step, double low, double high) {
  std::vector<double> values = {centre - step, centre, centre + step};
  for (double& value : values) value = std::clamp(value, low, high);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

std::vector<CoolingSetting> Grid(const plant::Site& site, double coldest_c, const std::optional<CoolingSetting>& near) {
  const double warmest_c = std::max(site.max_supply_c, coldest_c);
  std::vector<double> flows;
  if (!near) flows = Spread(site.min_flow, site.max_flow, kGridFlows);
  if (near && near->flow) flows = Around(*near->flow, kFlowStep, site.min_flow, site.max_flow);
  std::vector<CoolingSetting> grid;
  for (const double supply_c : near ? Around(near->supply_c, kSupplyStepC, coldest_c, warmest_c)
                                    : Spread(coldest_c, warmest_c, kGridSupplies)) {
    grid.push_back({supply_c, std::nullopt});
    for (const double flow : flows) grid.push_back({supply_c, flow});
  }
  return grid;
}

}  // namespace

struct CoolingSearch::Benchmark {
  double power_w = 0;
  bool fans_may_rise = false;
  std::array<double, kDoubts> doubted_w{};
};

CoolingSearch::CoolingSearch(const plant::Site& model, bool sets_flow)
    : model_(model),
      sets_flow_(sets_flow),
      doubts_{Tilted(model, kDoubt, 0), Tilted(model, -kDoubt, 0), Tilted(model, 0, kDoubt),
              Tilted(model, 0, -kDoubt)} {}

CoolingSetting CoolingSearch::Usual(const plant::Weather& weather) const {
  return {std::max(model_.usual_supply_c, Fullest(weather).supply_c), std::nullopt};
}

CoolingSetting CoolingSearch::Fullest(const plant::Weather& weather) const {
  return {model_.liquid ? std::max(model_.min_supply_c, weather.dew_point_c + plant::kDewMarginC) : model_.min_supply_c,
          sets_flow_ ? std::optional(model_.max_flow) : std::nullopt};
}

double CoolingSearch::HottestGpuC(const CoolingSetting& setting, const CoolingOutlook& outlook) const {
  const FleetHeat& upper = outlook.heat.upper;
  const plant::ServerLoad load{std::min(upper.hottest_gpu_w, model_.design_gpu_w), upper.mean.on_share};
  return plant::SteadyServer(model_, load, setting, outlook.weather).max_gpu_c + outlook.gpu_bias_c;
}

bool CoolingSearch::WithinLimits(const CoolingSetting& setting, const CoolingOutlook& outlook) const {
  plant::ServerLoad load = outlook.heat.upper.mean;
  load.gpu_power_w = std::min(load.gpu_power_w, model_.design_gpu_w);
  const double inlet_c = plant::SteadyServer(model_, load, setting, outlook.weather).max_inlet_c + outlook.inlet_bias_c;
  const double margin_c = setting.flow && !model_.liquid ? kFixedAirflowMarginC : kInletMarginC;
  return inlet_c + margin_c <= model_.max_inlet_c && HottestGpuC(setting, outlook) <= model_.slowdown_c - kGpuMarginC;
}

CoolingSearch::Benchmark CoolingSearch::PriceUsual(const CoolingOutlook& outlook) const {
  const CoolingSetting usual = Usual(outlook.weather);
  Benchmark benchmark{PowerW(model_, usual, outlook)};
  const double gpu_c =
      plant::SteadyServer(model_, outlook.heat.upper.mean, usual, outlook.weather).max_gpu_c + outlook.gpu_bias_c;
  benchmark.fans_may_rise = !model_.liquid && gpu_c > model_.fan_target_c - kNearFanTargetC;
  for (std::size_t i = 0; i < kDoubts; ++i) benchmark.doubted_w[i] = PowerW(doubts_[i], usual, outlook);
  return benchmark;
}

bool CoolingSearch::Beats(const Benchmark& usual, const CoolingSetting& setting, double power_w,
                          const CoolingOutlook& outlook) const {
  if (usual.fans_may_rise && setting.supply_c > Usual(outlook.weather).supply_c) return false;
  if (usual.power_w - power_w < kLeastGain * usual.power_w) return false;
  const double risked_w = kRiskedShare * (usual.power_w - power_w);
  for (std::size_t i = 0; i < kDoubts; ++i) {
    if (PowerW(doubts_[i], setting, outlook) > usual.doubted_w[i] + risked_w) return false;
  }
  return true;
}

CoolingSetting CoolingSearch::Best(const CoolingOutlook& outlook, const std::optional<CoolingSetting>& near) const {
  std::vector<CoolingSetting> grid = Grid(model_, Fullest(outlook.weather).supply_c, near);
  if (!sets_flow_) std::erase_if(grid, [](const CoolingSetting& setting) { return setting.flow.has_value(); });
  std::vector<std::pair<double, std::size_t>> by_power;
  by_power.reserve(grid.size());
  for (std::size_t i = 0; i < grid.size(); ++i) by_power.emplace_back(PowerW(model_, grid[i], outlook), i);
  std::erase_if(by_power, [](const auto& entry) { return !std::isfinite(entry.first); });
  std::ranges::sort(by_power);
  const Benchmark usual = PriceUsual(outlook);
  for (const auto& [power_w, i] : by_power) {
    if (Beats(usual, grid[i], power_w, outlook) && WithinLimits(grid[i], outlook)) return grid[i];
  }
  return Usual(outlook.weather);
}

}  // namespace gputriage::control
