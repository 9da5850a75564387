#include "energy/plant/site.h"

#include <cmath>

#include "base/time.h"

namespace gputriage::plant {
namespace {

double Repeated(const std::vector<double>& values, double hour) {
  const auto count = static_cast<std::int64_t>(values.size());
  const std::int64_t index = static_cast<std::int64_t>(hour) % count;
  return values[static_cast<std::size_t>(index < 0 ? index + count : index)];
}

}  // namespace

double HourlySeries::Held(double time_s) const {
  return Repeated(*values, std::floor((time_s - first_s) / kSecondsPerHour));
}

double HourlySeries::Interpolated(double time_s) const {
  const double hours = (time_s - first_s) / kSecondsPerHour;
  const double whole = std::floor(hours);
  return std::lerp(Repeated(*values, whole), Repeated(*values, whole + 1), hours - whole);
}

Weather Site::WeatherAt(double time_s) const {
  if (!wet_bulb_series_c.values) return weather;
  return {dry_bulb_series_c.Interpolated(time_s), wet_bulb_series_c.Interpolated(time_s),
          dew_point_series_c.Interpolated(time_s)};
}

double Site::Co2KgPerKwhAt(double time_s) const {
  return co2_series_kg_per_kwh.values ? co2_series_kg_per_kwh.Held(time_s) : co2_kg_per_kwh;
}

double Site::PricePerKwhAt(double time_s) const {
  return price_series_per_kwh.values ? price_series_per_kwh.Held(time_s) : price_per_kwh;
}

double Site::PowerLimitWAt(double time_s) const {
  return power_limit_series_w.values ? power_limit_series_w.Held(time_s) : INFINITY;
}

Site AirSite() { return {}; }

Site LiquidSite() {
  Site site;
  site.liquid = true;
  site.gpu = thermal::HeatModel::ColdPlate().WithResistanceTimes(0.0375 / 0.040);
  site.host_w = 1015;
  site.host_busy_w = 280;
  site.server_fan_w = 600;
  site.server_airflow_m3_per_s = 0.3;
  site.least_fan_speed = 0.5;
  site.air_share = 0.25;
  site.usual_supply_c = 30;
  site.max_supply_c = 40;
  site.max_inlet_c = 40;
  return site;
}

}  // namespace gputriage::plant
