#include "energy/plant/water_side.h"

#include <algorithm>

namespace gputriage::plant {
namespace {

constexpr double kEconomiserApproachC = 1.5;
constexpr double kLeastPumpFlow = 0.3;
// Without any cooling the loops would warm for ever; a real hall is long shut down by here.
constexpr double kHottestSupplyC = 70;

double DesignServerW(const Site& site) {
  return (kGpusPerServer * site.design_gpu_w + site.host_w + site.server_fan_w) /
         (site.supply_efficiency * site.ups_efficiency);
}

}  // namespace

double SupplyTargetC(const Site& site, double supply_setting_c, const Weather& weather) {
  const double allowed_c = std::clamp(supply_setting_c, site.min_supply_c, site.max_supply_c);
  return site.liquid ? std::max(allowed_c, weather.dew_point_c + kDewMarginC) : allowed_c;
}

WaterSide::WaterSide(const Site& site, double installed_servers)
    : site_(site), design_w_(installed_servers * DesignServerW(site)) {
  // The water goes round once in the loop's lag.
  const double capacity_j_per_c = design_w_ * site.loop_lag_s / kWaterRangeC;
  const double air_share = site.liquid ? site.air_share : 1;
  loops_[kAir] = {.approach_c = site.crah_approach_c, .capacity_j_per_c = capacity_j_per_c * air_share};
  loops_[kCoolant] = {.approach_c = site.cdu_approach_c, .capacity_j_per_c = capacity_j_per_c * (1 - air_share)};
}

void WaterSide::Aim(const HallBalance& hall, double supply_setting_c, const Weather& weather) {
  loops_[kAir].heat_w = hall.air_heat_w;
  loops_[kCoolant].heat_w = hall.coolant_heat_w;
  loops_[kCoolant].target_c = SupplyTargetC(site_, supply_setting_c, weather);
  loops_[kAir].target_c = site_.liquid ? site_.room_c : loops_[kCoolant].target_c;
}

// Of the loop's heat. Above 1, the tower could cool the water below its present temperature.
double WaterSide::FreeShare(const Loop& loop, const Weather& weather) const {
  if (!site_.free_cooling) return 0;
  const double coldest_c = weather.wet_bulb_c + site_.tower_approach_c + kEconomiserApproachC;
  return std::max(0.0, (loop.supply_c - loop.approach_c + kWaterRangeC - coldest_c) / kWaterRangeC);
}

Chiller WaterSide::ChillerAt(const Weather& weather) const {
  double water_c = loops_[kAir].supply_c - loops_[kAir].approach_c;
  if (site_.liquid) water_c = std::min(water_c, loops_[kCoolant].supply_c - loops_[kCoolant].approach_c);
  return {site_.chiller_capacity * design_w_, site_.chiller_cop, water_c, weather.wet_bulb_c + site_.tower_approach_c};
}

// Each loop asks for its load, plus what brings it to its target with the loop's lag.
double WaterSide::RemoveHeat(const Weather& weather, bool chiller_tripped) {
  if (design_w_ == 0) return 0;
  double asked_w = 0;
  for (Loop& loop : loops_) {
    const double correction_w = loop.capacity_j_per_c * (loop.supply_c - loop.target_c) / site_.loop_lag_s;
    const double wanted_w = std::max(0.0, loop.heat_w + correction_w);
    loop.free_w = std::min(wanted_w, FreeShare(loop, weather) * loop.heat_w);
    loop.chilled_w = wanted_w - loop.free_w;
    asked_w += loop.chilled_w;
  }
  const Chiller chiller = ChillerAt(weather);
  const double chilled_w = chiller_tripped ? 0 : std::min(asked_w, chiller.CapacityW());
  double removed_w = 0;
  for (Loop& loop : loops_) {
    if (chilled_w < asked_w) loop.chilled_w *= chilled_w / asked_w;
    removed_w += loop.free_w + loop.chilled_w;
  }
  const double chiller_w = chiller.PowerW(chilled_w);
  const double pump_flow = std::max(removed_w / design_w_, kLeastPumpFlow);
  const double pumps_w = site_.pump_share * design_w_ * (pump_flow * pump_flow + 1);
  const double electric_w = chiller_w + pumps_w + site_.tower_fan_share * (removed_w + chiller_w);
  rejected_w_ = removed_w + electric_w;
  return electric_w;
}

double WaterSide::Settle(const HallBalance& hall, double supply_setting_c, const Weather& weather) {
  Aim(hall, supply_setting_c, weather);
  // An overloaded chiller lets the water warm until the economiser takes the rest.
  const auto copes_at = [&](double excess_c) {
    double asked_w = 0;
    for (Loop& loop : loops_) {
      loop.supply_c = std::min(loop.target_c + excess_c, kHottestSupplyC);
      asked_w += loop.heat_w * std::max(0.0, 1 - FreeShare(loop, weather));
    }
    return asked_w <= ChillerAt(weather).CapacityW();
  };
  if (!copes_at(0)) {
    double enough_c = kHottestSupplyC;
    for (double step_c = enough_c / 2; step_c > 1e-4;) {
      if (copes_at(enough_c - step_c)) enough_c -= step_c;
      step_c /= 2;
    }
    copes_at(enough_c);
  }
  for (Loop& loop : loops_) loop.target_c = loop.supply_c;
  return RemoveHeat(weather, false);
}

double WaterSide::Step(const HallBalance& hall, double supply_setting_c, const Weather& weather, bool chiller_tripped) {
  Aim(hall, supply_setting_c, weather);
  const double electric_w = RemoveHeat(weather, chiller_tripped);
  for (Loop& loop : loops_) {
    if (loop.capacity_j_per_c == 0) continue;
    const double gained_j = loop.heat_w - loop.free_w - loop.chilled_w;
    loop.supply_c = std::min(loop.supply_c + gained_j / loop.capacity_j_per_c, kHottestSupplyC);
  }
  return electric_w;
}

double WaterSide::StoredJ() const {
  double stored_j = 0;
  for (const Loop& loop : loops_) stored_j += loop.capacity_j_per_c * loop.supply_c;
  return stored_j;
}

}  // namespace gputriage::plant
