#include "faults/analysis/rates.h"

#include <algorithm>
#include <functional>
#include <set>
#include <unordered_map>

#include "base/text.h"
#include "stats/descriptive.h"

namespace gputriage::faults {
namespace {

using ErrorFilter = std::function<bool(const GpuError&)>;

class DeviceCounts {
 public:
  void Add(std::uint32_t device) {
    ++tally_.count;
    tally_.on_worst_gpu = std::max(tally_.on_worst_gpu, ++by_device_[device]);
  }
  Tally Get() const { return tally_; }
  std::size_t Devices() const { return by_device_.size(); }

 private:
  Tally tally_;
  std::unordered_map<std::uint32_t, std::uint64_t> by_device_;
};

struct CodeCounts {
  std::uint64_t messages = 0;
  DeviceCounts all;
  DeviceCounts rated;
  std::vector<double> persistence_s;

  CodeTally Get() const {
    CodeTally tally{messages, all.Get().count, all.Devices(), rated.Get()};
    if (persistence_s.empty()) return tally;
    tally.mean_persistence_s = stats::Mean(persistence_s);
    tally.median_persistence_s = stats::Median(persistence_s);
    tally.p95_persistence_s = stats::Quantile(persistence_s, 0.95);
    tally.max_persistence_s = std::ranges::max(persistence_s);
    return tally;
  }
};

Rates CountWhere(const std::vector<GpuError>& errors, const std::vector<Incident>& incidents,
                 const Observation& observation, const ErrorFilter& belongs) {
  std::map<Code, CodeCounts> by_code;
  std::map<Category, DeviceCounts> by_category = {
      {Category::kMemory, {}}, {Category::kHardware, {}}, {Category::kInterconnect, {}}};
  DeviceCounts failure_errors;
  for (const GpuError& error : errors) {
    if (!belongs(error)) continue;
    CodeCounts& counts = by_code[error.code];
    counts.messages += error.messages;
    counts.all.Add(error.card);
    if (error.clock != LogClock::kNone)
      counts.persistence_s.push_back(std::min(kSecondsPerDay, ToSeconds(error.last - error.first)));
    if (!observation.Counts(error) || error.injected) continue;
    counts.rated.Add(error.card);
    if (!error.follows_another) by_category[error.category].Add(error.card);
    if (error.IsFailure()) failure_errors.Add(error.card);
  }
  DeviceCounts failures;
  std::map<Category, DeviceCounts> incidents_by_category;
  for (const Incident& incident : incidents) {
    const GpuError& cause = incident.cause;
    if (!observation.Counts(cause) || !belongs(cause)) continue;
    if (incident.origin == Origin::kHardware) failures.Add(cause.card);
    if (!cause.injected && !cause.follows_another) incidents_by_category[cause.category].Add(cause.card);
  }
  Rates rates{.failures = failures.Get(), .failure_errors = failure_errors.Get()};
  for (const auto& [code, counts] : by_code) rates.by_code[code] = counts.Get();
  for (const auto& [category, counts] : by_category) {
    rates.by_category[category] = counts.Get();
    rates.incidents_by_category[category] = incidents_by_category[category].Get();
  }
  return rates;
}

// The user's columns, else the model where it varies, else the first column that splits the fleet into a few parts.
std::vector<std::string> GroupColumns(const std::vector<InventoryRow>& inventory, const FaultOptions& options) {
  constexpr std::size_t kMostGroups = 8;
  std::map<std::string, std::set<std::string_view>> values;
  for (const InventoryRow& row : inventory) {
    for (const auto& [column, value] : row.groups) values[column].insert(value);
  }
  std::vector<std::string> columns;
  for (const auto& [column, distinct] : values) {
    const auto is_column = [&name = column](const std::string& wanted) { return EqualsIgnoreCase(wanted, name); };
    const bool splits = distinct.size() > 1 && distinct.size() <= kMostGroups;
    if (!options.group_by.empty()) {
      if (std::ranges::any_of(options.group_by, is_column)) columns.push_back(column);
    } else if (splits && (columns.empty() || Contains(ToLower(column), "model"))) {
      columns = {column};
    }
  }
  return columns;
}

std::string GroupOf(const InventoryRow& row, const std::vector<std::string>& columns) {
  std::vector<std::string> values;
  for (const std::string& column : columns) {
    const auto found = row.groups.find(column);
    values.push_back(found == row.groups.end() || found->second.empty() ? "(none)" : found->second);
  }
  return Join(values, ", ");
}

bool Describes(const InventoryRow& row, const LoggedDevice& device, const GpuError& error) {
  const bool comparable = (!row.gpu.uuid.empty() && !device.identity.uuid.empty()) || !row.gpu.pci.empty();
  return (device.part != Part::kGpu || !comparable || row.gpu.SameGpu(device.identity)) &&
         (error.clock != LogClock::kUtc || row.in_service.Contains(error.first));
}

}  // namespace

Rates CountFleet(const std::vector<GpuError>& errors, const std::vector<Incident>& incidents,
                 const Observation& observation) {
  Rates rates = CountWhere(errors, incidents, observation, [](const GpuError&) { return true; });
  rates.exposure = observation.exposure;
  return rates;
}

std::vector<Month> CountByMonth(const std::vector<GpuError>& errors, const std::vector<Incident>& incidents,
                                const Observation& observation, const FaultRecords& records,
                                const FaultOptions& options) {
  if (!observation.since || !observation.dated_only) return {};
  std::vector<Month> months;
  std::vector<TimeNs> starts;
  for (TimeNs from = *observation.since; from < *observation.until; from = StartOfNextMonth(from)) {
    starts.push_back(from);
    const TimeNs until = std::min(StartOfNextMonth(from), *observation.until);
    const TimeNs logged_ns =
        std::min(until, observation.last_line.value_or(until)) - std::max(from, observation.first_line.value_or(from));
    months.push_back(
        {FormatIsoTime(from).substr(0, 7),
         logged_ns < kNsPerDay ? Exposure() : ExposureBetween(records, options, observation, from, until)});
  }
  const auto count = [&](const GpuError& error, std::uint64_t Month::*total) {
    const auto next = std::ranges::upper_bound(starts, error.first);
    if (error.clock == LogClock::kUtc && next != starts.begin())
      ++(months[static_cast<std::size_t>(next - starts.begin() - 1)].*total);
  };
  for (const GpuError& error : errors) {
    if (error.IsFailure()) count(error, &Month::failure_errors);
  }
  for (const Incident& incident : incidents) {
    if (incident.origin == Origin::kHardware) count(incident.cause, &Month::failures);
  }
  return months;
}

GroupRates CountByGroup(const std::vector<GpuError>& errors, const std::vector<Incident>& incidents,
                        const Observation& observation, const FaultRecords& records, const FaultOptions& options) {
  GroupRates result{.columns = GroupColumns(records.inventory, options)};
  if (result.columns.empty() || !observation.exposure.system_h) return result;
  std::map<std::string, std::vector<const InventoryRow*>> rows_by_group;
  std::map<std::string_view, std::vector<std::pair<const InventoryRow*, const std::string*>>> rows_by_host;
  for (const InventoryRow& row : records.inventory) {
    const auto group = rows_by_group.try_emplace(GroupOf(row, result.columns)).first;
    group->second.push_back(&row);
    rows_by_host[row.host].emplace_back(&row, &group->first);
  }
  if (rows_by_group.size() < 2) return result;
  std::vector<const decltype(rows_by_host)::mapped_type*> rows_by_device;
  for (const LoggedDevice& device : records.log.devices) rows_by_device.push_back(&rows_by_host[device.host]);

  for (const auto& group : rows_by_group) {
    // An error that could belong to either of two groups of one host counts for neither.
    Rates rates = CountWhere(errors, incidents, observation, [&](const GpuError& error) {
      bool inside = false;
      for (const auto& [row, name] : *rows_by_device[error.device]) {
        if (!Describes(*row, records.log.devices[error.device], error)) continue;
        if (name != &group.first) return false;
        inside = true;
      }
      return inside;
    });
    rates.name = group.first;
    rates.exposure = ExposureOf(group.second, observation, options);
    if (rates.exposure.gpu_h > 0) result.groups.push_back(std::move(rates));
  }
  if (result.groups.size() < 2) result.groups.clear();
  std::ranges::stable_sort(result.groups, std::greater(), [](const Rates& rates) { return *rates.exposure.gpu_h; });
  return result;
}

}  // namespace gputriage::faults
