#include "sources/csv/column_names.h"

#include <map>
#include <span>
#include <string>

#include "base/text.h"

namespace gputriage::sources {
namespace {

// The names are separated by blanks, best first.
struct Names {
  std::string_view names;
  ColumnMeaning meaning;
};

constexpr ColumnMeaning Of(Role role) { return {.role = role}; }
constexpr ColumnMeaning OfNode(Metric metric) { return {.role = Role::kMetric, .metric = metric, .of_node = true}; }
constexpr ColumnMeaning Flag(std::uint16_t bit) { return {.role = Role::kReasonFlag, .reason = bit}; }

// The names of a GPU's metrics are in model/metrics.h.
constexpr std::array kHomeMadeNames = std::to_array<Names>({
    {"timestamp datetime date_time time_stamp time ts unix_time unix_timestamp unix_ts unixtime unix epoch_time "
     "wall_time "
     "timestamp_iso iso_time time_iso timestamp_unix time_unix ts_unix timestamp_epoch sample_time local_time t epoch",
     Of(Role::kTime)},
    {"date day", Of(Role::kDate)},
    {"elapsed elapsed_time time_elapsed relative_time rel_time t_rel runtime seconds", Of(Role::kElapsed)},
    {"round", Of(Role::kRound)},
    {"host hostname host_name node nodename node_name node_id server machine", Of(Role::kHost)},
    {"gpu_index gpu_id gpu gpu_idx gpu_num gpu_number gpu_no gpuid device_index device_id device card index idx id",
     Of(Role::kGpu)},
    {"uuid device_uuid", Of(Role::kUuid)},
    {"pci pci_bus_id bus_id pci_address pci_id bdf", Of(Role::kPci)},
    {"serial serial_number board_serial", Of(Role::kSerial)},
    {"gpu_model gpu_name model_name modelname device_name product_name gpu_type model name", Of(Role::kModel)},
    {"count", Of(Role::kGpuCount)},
    {"tidy_version", Of(Role::kTidyVersion)},
    {"throttle_reasons throttle_reason throttle_mask clock_throttle_reasons clock_event_reasons",
     Of(Role::kReasonMask)},
    {"throttle_reasons_known", Of(Role::kReasonsKnown)},
    {"sw_thermal_slowdown thermal_throttle thermal_slowdown", Flag(reason::kSwThermal)},
    {"hw_thermal_slowdown", Flag(reason::kHwThermal)},
    {"hw_slowdown", Flag(reason::kHwSlowdown)},
    {"sw_power_cap", Flag(reason::kPowerCap)},
    {"node_power system_power sys_power chassis_power server_power wall_power ipmi_power", OfNode(Metric::kPowerW)},
    {"inlet_temp temp_inlet inlet intake_temp ambient_temp", OfNode(Metric::kTempC)},
    {"node_energy system_energy", OfNode(Metric::kEnergyJ)},
});

constexpr std::array kNvidiaSmiFields = std::to_array<Names>({
    {"pci.bus_id", Of(Role::kPci)},
    {"clocks_event_reasons.active", Of(Role::kReasonMask)},
    {"clocks_event_reasons.gpu_idle", Flag(reason::kIdle)},
    {"clocks_event_reasons.applications_clocks_setting", Flag(reason::kApplicationClocks)},
    {"clocks_event_reasons.sw_power_cap", Flag(reason::kPowerCap)},
    {"clocks_event_reasons.hw_slowdown", Flag(reason::kHwSlowdown)},
    {"clocks_event_reasons.sync_boost", Flag(reason::kSyncBoost)},
    {"clocks_event_reasons.sw_thermal_slowdown", Flag(reason::kSwThermal)},
    {"clocks_event_reasons.hw_thermal_slowdown", Flag(reason::kHwThermal)},
    {"clocks_event_reasons.hw_power_brake_slowdown", Flag(reason::kPowerBrake)},
});

constexpr std::string_view kNvidiaSmiFamilies =
    "pci pcie temperature power enforced utilization memory clocks fan clocks_event_reasons "
    "clocks_event_reasons_counters ecc module remapped_rows retired_pages";

using Dictionary = std::map<std::string_view, ColumnMeaning>;

Dictionary MakeDictionary(std::span<const Names> others, bool of_nvidia_smi) {
  std::vector<Names> lists(others.begin(), others.end());
  for (const MetricInfo& row : kMetricInfo) {
    lists.push_back(
        {of_nvidia_smi ? row.nvidia_smi.query : row.home_made,
         {.role = Role::kMetric, .metric = row.metric, .conversion = {of_nvidia_smi ? row.nvidia_smi.scale : 1}}});
  }
  Dictionary dictionary;
  for (const Names& list : lists) {
    ColumnMeaning meaning = list.meaning;
    for (const std::string_view name : SplitWords(list.names)) {
      dictionary.emplace(name, meaning);
      ++meaning.rank;
    }
  }
  return dictionary;
}

std::optional<ColumnMeaning> Find(const Dictionary& dictionary, std::string_view name) {
  const auto found = dictionary.find(name);
  return found == dictionary.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::string_view CommonSpelling(std::string_view word) {
  static const std::map<std::string_view, std::string_view> spellings = {
      {"temperature", "temp"}, {"utilization", "util"}, {"utilisation", "util"}, {"memory", "mem"},
      {"vram", "mem"},         {"pwr", "power"},        {"clocks", "clock"},     {"clk", "clock"},
      {"freq", "clock"},       {"frequency", "clock"},  {"average", "avg"},      {"throttling", "throttle"}};
  const auto found = spellings.find(word);
  return found == spellings.end() ? word : found->second;
}

std::optional<ColumnMeaning> FindColumnName(std::string_view name) {
  static const Dictionary dictionary = MakeDictionary(kHomeMadeNames, false);
  return Find(dictionary, name);
}

std::optional<ColumnMeaning> FindNvidiaSmiField(std::string_view field) {
  static const Dictionary dictionary = MakeDictionary(kNvidiaSmiFields, true);
  // Driver 535 renamed the throttle reasons.
  constexpr std::string_view kOldPrefix = "clocks_throttle_";
  const std::string name = field.starts_with(kOldPrefix)
                               ? "clocks_event_" + std::string(field.substr(kOldPrefix.size()))
                               : std::string(field);
  std::optional<ColumnMeaning> meaning = Find(dictionary, name);
  for (const std::string_view family : SplitWords(kNvidiaSmiFamilies)) {
    if (!meaning && name.starts_with(family) && name[family.size()] == '.') meaning.emplace();
  }
  if (meaning) meaning->is_nvidia_smi_field = true;
  return meaning;
}

}  // namespace gputriage::sources
