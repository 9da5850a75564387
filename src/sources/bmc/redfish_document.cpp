#include "sources/bmc/redfish_document.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "io/number.h"
#include "sources/bmc/sensor_names.h"

namespace gputriage::sources {
namespace {

using Owner = RedfishReadings::Owner;
using Words = std::vector<std::string>;
// By sensor. Those without a reading are kept, so that one failed reading does not hand their part to another.
using Temperatures = std::map<std::string, std::optional<double>>;

std::string_view Text(io::JsonValue value, std::string_view key) { return value.Member(key).String().value_or(""); }

std::optional<double> Number(io::JsonValue holder, std::string_view key) {
  const std::string_view state = Text(holder.Member("Status"), "State");
  if (!state.empty() && state != "Enabled" && state != "Degraded") return std::nullopt;
  return holder.Member(key).NumberOrNumeral();
}

// HGX_GPU_SXM_3 and TEMP_GB_SXM3 count from 1, HGX_GPU_2 from 0. Leaves the words after the number in `words`.
std::optional<int> TakeGpuPosition(Words& words) {
  const auto number = std::ranges::find_if(words, AllDigits);
  if (number == words.end() || number->size() > 2) return std::nullopt;
  const std::string kind = Join({words.begin(), number}, " ");
  const bool from_one = kind == "hgx gpu sxm" || kind == "gpu sxm" || kind == "temp gb sxm" || kind == "tlimit gb sxm";
  const int position = std::stoi(*number) - (from_one ? 1 : 0);
  if (position < 0 || (!from_one && kind != "hgx gpu" && kind != "gpu")) return std::nullopt;
  words.erase(words.begin(), number + 1);
  return position;
}

// Gives the GPU's position if the owner is one.
std::optional<int> FindOwner(io::JsonValue document, RedfishReadings& readings) {
  std::vector<std::string_view> parts = Split(Text(document, "@odata.id"), '/');
  std::erase(parts, "");
  if (parts.empty()) {
    // Components have the newer resources only.
    if (document.Member("PowerControl").Exists() || document.Member("Temperatures").Exists())
      readings.owner = Owner::kNode;
    return std::nullopt;
  }
  readings.owner = Owner::kOtherPart;
  if (parts.size() >= 6 && parts[parts.size() - 2] == "Sensors") parts.pop_back();
  if (parts.back() == "ThermalMetrics") parts.pop_back();
  if (parts.size() < 3) return std::nullopt;
  readings.owner_name = parts[parts.size() - 2];
  Words words = NameWords(readings.owner_name);
  if (const auto position = TakeGpuPosition(words); position && words.empty()) {
    readings.owner = Owner::kGpu;
    return position;
  }
  if (parts[parts.size() - 3] == "Chassis" && !NamesComponent(readings.owner_name)) readings.owner = Owner::kNode;
  return std::nullopt;
}

std::string SensorName(io::JsonValue sensor) {
  const std::string_view name = Text(sensor, "Name");
  return std::string(name.empty() ? LastPathPart(Text(sensor, "DataSourceUri")) : name);
}

Temperatures FindTemperatures(io::JsonValue document) {
  Temperatures found;
  const auto add = [&](io::JsonValue sensor, std::string_view key) {
    if (Text(sensor.Member("Status"), "State") != "Absent") found.emplace(SensorName(sensor), Number(sensor, key));
  };
  document.Member("Temperatures").ForEachItem([&](io::JsonValue sensor) { add(sensor, "ReadingCelsius"); });
  document.Member("TemperatureReadingsCelsius").ForEachItem([&](io::JsonValue sensor) { add(sensor, "Reading"); });
  add(document.Member("TemperatureCelsius"), "Reading");
  if (Text(document, "ReadingUnits") == "Cel") add(document, "Reading");
  // PhysicalContext cannot stand in for this: a DGX H100 calls all its 120 sensors "Intake".
  const io::JsonValue intake = document.Member("TemperatureSummaryCelsius").Member("Intake");
  if (intake.Exists()) found.emplace("Intake", Number(intake, "Reading"));
  return found;
}

std::optional<double> FindPower(io::JsonValue document) {
  std::vector<io::JsonValue> controls;
  document.Member("PowerControl").ForEachItem([&](io::JsonValue control) {
    if (!NamesComponent(Text(control, "Name")) && !NamesComponent(Text(control, "PhysicalContext"))) {
      controls.push_back(control);
    }
  });
  // The schema puts the whole chassis first.
  if (!controls.empty()) return Number(controls.front(), "PowerConsumedWatts");
  if (Text(document, "ReadingUnits") == "W" && !NodePowerSensors({SensorName(document)}).empty()) {
    return Number(document, "Reading");
  }
  return Number(document.Member("PowerWatts"), "Reading");
}

std::optional<double> FindEnergy(io::JsonValue document) {
  if (const auto joules = Number(document.Member("EnergyJoules"), "Reading")) return joules;
  const auto kwh = Number(document.Member("EnergykWh"), "Reading");
  return kwh ? std::optional(*kwh * kJoulesPerKwh) : std::nullopt;
}

// An HGX GPU's TEMP_1 is left out: it seems to be the margin, but nothing says so.
void AddGpuTemperature(const std::string& name, double value, RedfishReadings& readings) {
  Words words = NameWords(name);
  const bool is_margin = !words.empty() && words.front() == "tlimit";
  const bool is_dgx = Contains(name, "_GB_");
  const auto position = TakeGpuPosition(words);
  if (!position || (!is_dgx && readings.owner != Owner::kGpu)) return;
  const std::string rest = Join(words, " ");
  if (rest.empty() || rest == "temp 0") {
    readings.gpus.push_back({*position, is_margin ? Metric::kTempMarginC : Metric::kTempC, value});
  } else if (rest == "m" || rest == "dram 0 temp 0") {
    readings.gpus.push_back({*position, Metric::kMemTempC, value});
  }
}

void FindInlet(const Temperatures& temperatures, RedfishReadings& readings) {
  Words names;
  for (const auto& [name, value] : temperatures) names.push_back(name);
  readings.inlet_sensor = InletSensor(names);
  if (readings.inlet_sensor.empty()) return;
  const std::optional<double> value = temperatures.at(readings.inlet_sensor);
  if (value && IsRealInlet(*value)) readings.inlet_c = value;
}

}  // namespace

std::string_view LastPathPart(std::string_view path) {
  while (path.ends_with('/')) path.remove_suffix(1);
  return path.substr(path.rfind('/') + 1);
}

RedfishReadings ReadRedfishDocument(io::JsonValue document) {
  RedfishReadings readings;
  const std::optional<int> gpu = FindOwner(document, readings);
  if (!gpu && readings.owner != Owner::kNode) return readings;
  const Temperatures temperatures = FindTemperatures(document);
  for (const auto& [name, value] : temperatures) {
    if (value) AddGpuTemperature(name, *value, readings);
  }
  const std::optional<double> power_w = FindPower(document);
  const std::optional<double> energy_j = FindEnergy(document);
  if (gpu) {
    if (power_w) readings.gpus.push_back({*gpu, Metric::kPowerW, *power_w});
    if (energy_j) readings.gpus.push_back({*gpu, Metric::kEnergyJ, *energy_j});
    return readings;
  }
  if (power_w && IsRealNodePower(*power_w)) readings.node_power_w = power_w;
  if (energy_j && *energy_j > 0) readings.node_energy_j = energy_j;
  FindInlet(temperatures, readings);
  return readings;
}

}  // namespace gputriage::sources
