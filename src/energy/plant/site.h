#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "thermal/heat_model.h"

namespace gputriage::plant {

inline constexpr int kGpusPerServer = 8;
inline constexpr double kWaterRangeC = 7;  // return above supply
inline constexpr double kDewMarginC = 2;   // of coolant above the dew point

struct Weather {
  double dry_bulb_c = 20;
  double wet_bulb_c = 15;
  double dew_point_c = 12;
};

// Values an hour apart. Copies share them.
struct HourlySeries {
  std::shared_ptr<const std::vector<double>> values;  // null: there is no series
  double first_s = 0;                                 // of the first value, from the site's start

  // Both repeat the series beyond its ends.
  double Held(double time_s) const;
  double Interpolated(double time_s) const;
};

// The defaults are the air preset. Powers and flows are for one server; docs/plant.md says where each comes from.
struct Site {
  bool liquid = false;

  thermal::HeatModel gpu{.poles = {{{0.0557, 28}}}};
  double resistance_spread = 0.1;  // between GPUs: a standard deviation, as a share
  std::uint64_t seed = 1;          // draws each GPU's resistance
  double slowdown_c = 85;
  double design_gpu_w = 700;  // the plant is sized for every GPU at this power

  double host_w = 1400;      // processors, memory and network, at rest
  double host_busy_w = 660;  // more, while they feed all eight GPUs
  double idle_gpu_w = 75;    // a GPU that draws no more is not being fed. At least its idle power at the highest clock
  double off_w = 50;
  double supply_efficiency = 0.95;
  double server_fan_w = 1400;  // at full speed
  double server_airflow_m3_per_s = 0.65;
  double least_fan_speed = 0.35;
  double fan_target_c = 72;  // firmware holds the hottest GPU here
  double air_share = 1;      // of the heat of GPUs and host; the rest goes to coolant

  int servers_per_rack = 4;
  double recirculation_bottom = 0.03;
  double recirculation_top = 0.15;

  double usual_supply_c = 22;
  double min_supply_c = 18;
  double max_supply_c = 27;
  double min_flow = 0.3;
  double max_flow = 1;
  double max_inlet_c = 27;
  double room_c = 22;  // supply air of a liquid-cooled hall
  double crah_w_per_m3_per_s = 700;
  double crah_approach_c = 8;
  double cdu_pump_w = 60;
  double cdu_approach_c = 4;
  double loop_lag_s = 420;
  double chiller_cop = 6.57;       // at its rating point
  double chiller_capacity = 1.15;  // at its rating point, as a share of the design load
  double tower_approach_c = 4;
  double pump_share = 0.012;       // of the design load, for each of the two water pumps
  double tower_fan_share = 0.012;  // of the heat rejected
  double ups_efficiency = 0.96;
  bool free_cooling = true;

  // A series, where there is one, replaces the constant.
  Weather weather;
  HourlySeries dry_bulb_series_c;
  HourlySeries wet_bulb_series_c;
  HourlySeries dew_point_series_c;
  double co2_kg_per_kwh = 0.37;
  HourlySeries co2_series_kg_per_kwh;
  double price_per_kwh = 0.1;
  HourlySeries price_series_per_kwh;
  HourlySeries power_limit_series_w;  // of the whole facility, not of one server

  bool gpu_model_fitted = false;
  std::vector<std::string> warnings;  // from reading the site's files; whole sentences

  Weather WeatherAt(double time_s) const;
  double Co2KgPerKwhAt(double time_s) const;
  double PricePerKwhAt(double time_s) const;
  bool IsShortOfCooling() const { return chiller_capacity < 1; }
  bool HasLimit() const { return power_limit_series_w.values || IsShortOfCooling(); }
  double PowerLimitWAt(double time_s) const;  // INFINITY without a limit
};

Site AirSite();
Site LiquidSite();

// Each uncertain parameter moves up or down by 2/3 to 4/3 of `error`, a share.
Site Perturbed(const Site& site, double error, std::uint64_t seed);

// Changes of one assumed parameter each, with their names.
std::vector<std::pair<std::string, Site>> Variations(const Site& site);

std::vector<std::string> DescribeAssumptions(const Site& site);

}  // namespace gputriage::plant
