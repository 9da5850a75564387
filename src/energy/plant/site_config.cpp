#include "energy/plant/site_config.h"

#include <array>
#include <cmath>
#include <filesystem>
#include <span>

#include "base/time_parser.h"
#include "energy/plant/hourly_files.h"
#include "thermal/model_file.h"

namespace gputriage::plant {
namespace {

struct NumberKey {
  const char* name;
  double Site::*member;
  io::Range range;
};

constexpr auto kServerKeys = std::to_array<NumberKey>({
    {"host_w", &Site::host_w, {0, 20000}},
    {"host_busy_w", &Site::host_busy_w, {0, 20000}},
    {"idle_gpu_w", &Site::idle_gpu_w, {0, 500}},
    {"off_w", &Site::off_w, {0, 2000}},
    {"fan_w", &Site::server_fan_w, {0, 10000}},
    {"airflow_m3_per_s", &Site::server_airflow_m3_per_s, {0.1, 5}},
    {"least_fan_speed", &Site::least_fan_speed, {0.1, 1}},
    {"fan_target_c", &Site::fan_target_c, {40, 100}},
    {"power_supply_efficiency", &Site::supply_efficiency, {0.5, 1}},
    {"air_share", &Site::air_share, {0.01, 0.9}},
    {"slowdown_c", &Site::slowdown_c, {50, 120}},
    {"resistance_spread", &Site::resistance_spread, {0, 0.4}},
});

constexpr auto kRackKeys = std::to_array<NumberKey>({
    {"recirculation_bottom", &Site::recirculation_bottom, {0, 0.5}},
    {"recirculation_top", &Site::recirculation_top, {0, 0.5}},
    {"max_inlet_c", &Site::max_inlet_c, {10, 60}},
});

constexpr auto kPlantKeys = std::to_array<NumberKey>({
    {"supply_c", &Site::usual_supply_c, {5, 50}},
    {"min_supply_c", &Site::min_supply_c, {5, 50}},
    {"max_supply_c", &Site::max_supply_c, {5, 50}},
    {"min_flow", &Site::min_flow, {0.1, 1}},
    {"room_c", &Site::room_c, {10, 40}},
    {"design_gpu_w", &Site::design_gpu_w, {50, 3000}},
    {"crah_w_per_m3_per_s", &Site::crah_w_per_m3_per_s, {0, 5000}},
    {"crah_approach_c", &Site::crah_approach_c, {0, 20}},
    {"cdu_pump_w", &Site::cdu_pump_w, {0, 2000}},
    {"cdu_approach_c", &Site::cdu_approach_c, {0, 20}},
    {"chiller_cop", &Site::chiller_cop, {1, 15}},
    {"chiller_capacity", &Site::chiller_capacity, {0.05, 5}},
    {"tower_approach_c", &Site::tower_approach_c, {0, 20}},
    {"pump_share", &Site::pump_share, {0, 0.2}},
    {"tower_fan_share", &Site::tower_fan_share, {0, 0.2}},
    {"ups_efficiency", &Site::ups_efficiency, {0.5, 1}},
});

constexpr auto kGridKeys = std::to_array<NumberKey>({
    {"co2_kg_per_kwh", &Site::co2_kg_per_kwh, {0, 5}},
    {"price_per_kwh", &Site::price_per_kwh, {0, 1e6}},
});

io::ConfigTable Open(const io::ConfigTable& root, const char* name, std::span<const NumberKey> numbers,
                     io::ConfigTable::Keys others) {
  for (const NumberKey& key : numbers) others.emplace_back(key.name);
  return root.Table(name, others);
}

void ReadNumbers(const io::ConfigTable& table, std::span<const NumberKey> numbers, Site& site) {
  for (const NumberKey& key : numbers) site.*key.member = table.Number(key.name, key.range, site.*key.member);
}

std::string PathOf(const io::ConfigTable& table, const char* key, const std::string& folder) {
  return (std::filesystem::path(folder) / table.Text(key)).string();
}

void RefuseBoth(const io::ConfigTable& table, const char* key, const std::string& other) {
  if (table.Has(key) && table.Has(other)) table.Fail(key, "cannot be given with " + other + ". Keep one of them");
}

// The same curve of resistance against flow, with full flow as its reference.
thermal::HeatModel AtFullFlow(const thermal::HeatModel& model, double recorded_flow) {
  const double factor = model.FlowFactor(1 / recorded_flow);
  thermal::HeatModel rebased = model.WithResistanceTimes(factor);
  rebased.convective_share = 1 - (1 - model.convective_share) / factor;
  return rebased;
}

void ReadServer(const io::ConfigTable& root, const std::string& folder, Site& site) {
  const io::ConfigTable table =
      Open(root, "server", kServerKeys, {"heat_model", "heat_model_flow", "resistance_c_per_w", "leakage_w_per_c"});
  RefuseBoth(table, "resistance_c_per_w", "heat_model");
  if (table.Has("heat_model")) {
    const thermal::SavedModel saved = thermal::LoadModelFile(PathOf(table, "heat_model", folder));
    site.gpu = AtFullFlow(saved.model, table.Number("heat_model_flow", {0.1, 1}, 1));
    site.resistance_spread = saved.resistance_spread;
    site.slowdown_c = saved.slowdown_temp_c;
    site.gpu_model_fitted = true;
  } else if (table.Has("heat_model_flow")) {
    table.Fail("heat_model_flow", "needs heat_model");
  }
  if (table.Has("resistance_c_per_w")) {
    site.gpu =
        site.gpu.WithResistanceTimes(table.Number("resistance_c_per_w", {0.005, 0.5}) / site.gpu.ResistanceCPerW());
  }
  site.gpu.leakage_w_per_c = table.Number("leakage_w_per_c", {0, 3}, site.gpu.leakage_w_per_c);
  if (!site.liquid && table.Has("air_share")) table.Fail("air_share", R"(needs cooling = "liquid")");
  // A host_w that was taken from a meter under load holds the busy power already.
  if (table.Has("host_w")) site.host_busy_w = 0;
  ReadNumbers(table, kServerKeys, site);
}

void ReadRack(const io::ConfigTable& root, Site& site) {
  const io::ConfigTable table = Open(root, "rack", kRackKeys, {"servers"});
  ReadNumbers(table, kRackKeys, site);
  site.servers_per_rack = static_cast<int>(table.Integer("servers", {1, 48}, site.servers_per_rack));
}

TimeNs Start(const io::ConfigTable& root) {
  if (!root.Has("start")) root.Fail("start", R"(is missing. Hourly files need the run's date: start = "2022-07-15")");
  const auto start = ParseTime(root.Text("start"));
  if (!start) root.Fail("start", R"(is not a date. Write it as "2022-07-15" or "2022-07-15T14:00:00-05:00")");
  return start->ns;
}

// By the clock in which `start` is written, whatever its zone.
double SinceMidnightS(const io::ConfigTable& root) {
  if (!root.Has("start")) return 0;
  const std::string text = root.Text("start");
  const auto unzoned = ParseTime(std::string_view(text).substr(0, text.find_first_of("+-", text.find(':'))));
  constexpr TimeNs kDayNs = TimeNs{86400} * 1'000'000'000;
  return 1e-9 * static_cast<double>(((unzoned ? unzoned->ns : Start(root)) % kDayNs + kDayNs) % kDayNs);
}

HourlySeries PowerLimitW(const io::ConfigTable& root, const io::ConfigTable& plant) {
  if (!plant.Has("power_limit_kw")) return {};
  std::vector<double> limits = plant.Numbers("power_limit_kw", {0.001, 1e7});
  if (limits.size() != 1 && limits.size() != 24) {
    plant.Fail("power_limit_kw", "must be one number, or a list of 24: one for each hour from midnight");
  }
  for (double& limit : limits) limit *= 1000;
  return {std::make_shared<const std::vector<double>>(std::move(limits)), -SinceMidnightS(root)};
}

void ReadPlant(const io::ConfigTable& root, Site& site) {
  const io::ConfigTable table = Open(root, "plant", kPlantKeys, {"loop_lag", "free_cooling", "power_limit_kw"});
  ReadNumbers(table, kPlantKeys, site);
  site.loop_lag_s = table.DurationS("loop_lag", {30, 7200}, site.loop_lag_s);
  site.free_cooling = table.Flag("free_cooling", site.free_cooling);
  site.power_limit_series_w = PowerLimitW(root, table);
  if (site.usual_supply_c < site.min_supply_c || site.usual_supply_c > site.max_supply_c) {
    table.Fail("supply_c", "must be from min_supply_c to max_supply_c. Give all three");
  }
}

void ReadWeather(const io::ConfigTable& root, const std::string& folder, Site& site) {
  const io::ConfigTable table = root.Table("weather", {"file", "dry_bulb_c", "humidity_pct"});
  RefuseBoth(table, "dry_bulb_c", "file");
  RefuseBoth(table, "humidity_pct", "file");
  if (table.Has("file")) {
    ReadWeatherFile(PathOf(table, "file", folder), Start(root), site);
  } else if (table.Has("dry_bulb_c") || table.Has("humidity_pct")) {
    const double dry_c = table.Number("dry_bulb_c", {-20, 50}, site.weather.dry_bulb_c);
    const double humidity_pct = table.Number("humidity_pct", {5, 100}, 60);
    site.weather = {dry_c, WetBulbC(dry_c, humidity_pct), DewPointC(dry_c, humidity_pct)};
  }
}

void ReadGrid(const io::ConfigTable& root, const std::string& folder, Site& site) {
  const io::ConfigTable table = Open(root, "grid", kGridKeys, {"co2_file", "price_file"});
  RefuseBoth(table, "co2_kg_per_kwh", "co2_file");
  RefuseBoth(table, "price_per_kwh", "price_file");
  ReadNumbers(table, kGridKeys, site);
  if (table.Has("co2_file")) ReadCarbonFile(PathOf(table, "co2_file", folder), Start(root), site);
  if (table.Has("price_file")) ReadPriceFile(PathOf(table, "price_file", folder), Start(root), site);
}

}  // namespace

std::vector<std::string> SiteTableNames() { return {"cooling", "start", "server", "rack", "plant", "weather", "grid"}; }

Site ReadSite(const io::ConfigTable& root, const std::string& folder) {
  Site site = root.Choice("cooling", {"air", "liquid"}, "air") == "liquid" ? LiquidSite() : AirSite();
  if (root.Has("start")) Start(root);
  ReadServer(root, folder, site);
  ReadRack(root, site);
  ReadPlant(root, site);
  ReadWeather(root, folder, site);
  ReadGrid(root, folder, site);
  return site;
}

}  // namespace gputriage::plant
