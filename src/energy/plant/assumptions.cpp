// What is uncertain about a site: moved at random, moved one at a time, and put into words.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/random.h"
#include "energy/plant/site.h"

namespace gputriage::plant {
namespace {

constexpr std::array kScaledParameters = {&Site::resistance_spread,
                                          &Site::host_w,
                                          &Site::off_w,
                                          &Site::server_fan_w,
                                          &Site::server_airflow_m3_per_s,
                                          &Site::recirculation_bottom,
                                          &Site::recirculation_top,
                                          &Site::crah_w_per_m3_per_s,
                                          &Site::crah_approach_c,
                                          &Site::cdu_pump_w,
                                          &Site::cdu_approach_c,
                                          &Site::loop_lag_s,
                                          &Site::chiller_cop,
                                          &Site::tower_approach_c,
                                          &Site::pump_share,
                                          &Site::tower_fan_share};

void ScaleLosses(Site& site, double factor) {
  site.supply_efficiency = 1 / (1 + (1 / site.supply_efficiency - 1) * factor);
  site.ups_efficiency = 1 / (1 + (1 / site.ups_efficiency - 1) * factor);
}

void ScaleHost(Site& site, double factor) {
  site.host_w *= factor;
  site.host_busy_w *= factor;
}

std::string DescribeCooling(const Site& site) {
  const std::string delivery =
      site.liquid
          ? fmt::format("coolant at {:g} °C, {:.0f}% of server heat to air", site.usual_supply_c, 100 * site.air_share)
          : fmt::format("air at {:g} °C, {:.0f}-{:.0f}% recirculated", site.usual_supply_c,
                        100 * site.recirculation_bottom, 100 * site.recirculation_top);
  return fmt::format("Cooling: {}; chiller COP {:.3g}, {} free cooling; sized for {:g} W a GPU.", delivery,
                     site.chiller_cop, site.free_cooling ? "with" : "no", site.design_gpu_w);
}

std::string DescribeSurroundings(const Site& site) {
  return fmt::format(
      "Site: {}; {}; {}.",
      site.wet_bulb_series_c.values ? "hourly weather" : fmt::format("wet bulb {:.1f} °C", site.weather.wet_bulb_c),
      site.co2_series_kg_per_kwh.values ? "hourly CO2" : fmt::format("{:g} kg CO2 a kWh", site.co2_kg_per_kwh),
      site.price_series_per_kwh.values ? "hourly price" : fmt::format("price {:g} a kWh", site.price_per_kwh));
}

}  // namespace

Site Perturbed(const Site& site, double error, std::uint64_t seed) {
  if (error == 0) return site;
  Random random(seed);
  const auto factor = [&] {
    const double size = error * random.Uniform(2.0 / 3, 4.0 / 3);
    return std::max(0.1, random.Below(2) == 0 ? 1 - size : 1 + size);
  };
  Site moved = site;
  moved.gpu = site.gpu.WithResistanceTimes(factor());
  moved.gpu.leakage_w_per_c *= factor();
  for (const auto parameter : kScaledParameters) moved.*parameter *= factor();
  ScaleLosses(moved, factor());
  if (site.liquid) moved.air_share = std::min(0.9, site.air_share * factor());
  moved.seed = random.Next();
  moved.host_busy_w *= factor();
  return moved;
}

std::vector<std::pair<std::string, Site>> Variations(const Site& site) {
  std::vector<std::pair<std::string, Site>> all;
  const auto add = [&](const char* name) -> Site& { return all.emplace_back(name, site).second; };
  ScaleHost(add("host power -30%"), 0.7);
  ScaleHost(add("host power +30%"), 1.3);
  add("server fan power +50%").server_fan_w *= 1.5;
  add("GPU thermal resistance -20%").gpu = site.gpu.WithResistanceTimes(0.8);
  add("GPU thermal resistance +20%").gpu = site.gpu.WithResistanceTimes(1.2);
  add("no leakage").gpu.leakage_w_per_c = 0;
  add("leakage doubled").gpu.leakage_w_per_c *= 2;
  if (site.liquid) {
    add("CDU pump power doubled").cdu_pump_w *= 2;
  } else {
    add("recirculation doubled at the top").recirculation_top *= 2;
  }
  add("CRAH fan power doubled").crah_w_per_m3_per_s *= 2;
  add("chiller COP -30%").chiller_cop *= 0.7;
  add(site.free_cooling ? "no free cooling" : "free cooling").free_cooling = !site.free_cooling;
  ScaleLosses(add("electrical losses doubled"), 2);
  return all;
}

std::vector<std::string> DescribeAssumptions(const Site& site) {
  return {fmt::format(
              "Server: host {:.0f}-{:.0f} W, fans up to {:.0f} W, power supplies {:.0f}% and UPS {:.0f}% efficient.",
              site.host_w, site.host_w + site.host_busy_w, site.server_fan_w, 100 * site.supply_efficiency,
              100 * site.ups_efficiency),
          fmt::format("GPU heat{}: {:.3f} °C/W ±{:.0f}%, leakage {:.2g} W/°C, slowdown at {:g} °C.",
                      site.gpu_model_fitted ? " (from a fitted model)" : "", site.gpu.ResistanceCPerW(),
                      100 * site.resistance_spread, site.gpu.leakage_w_per_c, site.slowdown_c),
          DescribeCooling(site), DescribeSurroundings(site)};
}

}  // namespace gputriage::plant
