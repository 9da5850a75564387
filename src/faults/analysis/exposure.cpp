#include "faults/analysis/exposure.h"

#include <algorithm>
#include <map>
#include <set>

#include "stats/counts.h"

namespace gputriage::faults {
namespace {

double Hours(TimeNs from, TimeNs until) { return Interval{from, until}.Hours(); }

void SetWindow(Observation& observation, const KernelLog& log, const TimeWindow& stated) {
  std::optional<TimeNs> first;
  std::optional<TimeNs> last;
  double undated_s = 0;
  for (const HostLog& host : log.hosts) {
    undated_s = std::max(undated_s, host.undated_s);
    if (host.covered.empty()) continue;
    first = std::min(first.value_or(host.covered.front().from), host.covered.front().from);
    last = std::max(last.value_or(host.covered.back().until), host.covered.back().until);
  }
  observation.dated_only = first.has_value();
  if ((stated.since || first) && (stated.until || last)) {
    observation.since = stated.since ? stated.since : first;
    observation.until = stated.until ? stated.until : last;
    if (first && last) {
      observation.first_line = std::max(first, observation.since);
      observation.last_line = std::min(last, observation.until);
    }
  }
  const double hours = observation.since ? Hours(*observation.since, *observation.until) : undated_s / kSecondsPerHour;
  if (hours > 0) observation.exposure.system_h = hours;
}

Exposure FleetExposure(const FaultRecords& records, const FaultOptions& options, const Observation& observation) {
  std::vector<const InventoryRow*> rows;
  rows.reserve(records.inventory.size());
  for (const InventoryRow& row : records.inventory) rows.push_back(&row);
  Exposure exposure = ExposureOf(rows, observation, options);
  exposure.system_h = observation.exposure.system_h;
  if (!exposure.system_h) return exposure;
  if (options.fleet_nodes) exposure.node_h = *options.fleet_nodes * *exposure.system_h;
  if (options.fleet_gpus) {
    exposure.gpu_h = *options.fleet_gpus * *exposure.system_h;
    exposure.gb_h = options.gpu_memory_gb ? std::optional(*exposure.gpu_h * *options.gpu_memory_gb) : std::nullopt;
  }
  return exposure;
}

void SetCoverage(Observation& observation, const FaultRecords& records) {
  std::set<std::string_view> logged;
  double covered_h = 0;
  for (const HostLog& host : records.log.hosts) {
    logged.insert(host.host);
    if (!observation.dated_only) covered_h += host.undated_s / kSecondsPerHour;
    for (const Interval& covered : host.covered)
      covered_h += covered.Within({*observation.since, *observation.until}).Hours();
  }
  for (const InventoryRow& row : records.inventory) {
    if (logged.insert(row.host).second) observation.silent_hosts.push_back(row.host);
  }
  // Without a count of nodes, the hosts that have logs are all that can be spoken for.
  const double possible_h = observation.exposure.node_h.value_or(static_cast<double>(logged.size()) *
                                                                 observation.exposure.system_h.value_or(0));
  if (possible_h > 0) observation.coverage = std::min(1.0, covered_h / possible_h);
}

}  // namespace

Mtbe MeanTimeBetween(std::uint64_t count, std::optional<double> exposure_h) {
  if (!exposure_h || *exposure_h <= 0) return {};
  if (count == 0) return {.low_h = *exposure_h / stats::PoissonUpperBound(0)};
  const stats::Interval expected = stats::PoissonInterval(count);
  return {*exposure_h / static_cast<double>(count), *exposure_h / expected.high, *exposure_h / expected.low};
}

Exposure ExposureOf(std::span<const InventoryRow* const> rows, const Observation& observation,
                    const FaultOptions& options) {
  if (rows.empty() || !observation.exposure.system_h) return {};
  Exposure exposure{0, 0, 0, 0};
  std::map<std::string_view, double> node_hours;
  for (const InventoryRow* row : rows) {
    const double hours = observation.since
                             ? Hours(std::max(*observation.since, row->in_service.since.value_or(*observation.since)),
                                     std::min(*observation.until, row->in_service.until.value_or(*observation.until)))
                             : *observation.exposure.system_h;
    exposure.system_h = std::max(*exposure.system_h, hours);
    node_hours[row->host] = std::max(node_hours[row->host], hours);
    *exposure.gpu_h += row->gpus * hours;
    const auto memory_gb = row->memory_gb ? row->memory_gb : options.gpu_memory_gb;
    exposure.gb_h =
        exposure.gb_h && memory_gb ? std::optional(*exposure.gb_h + row->gpus * hours * *memory_gb) : std::nullopt;
  }
  for (const auto& [host, hours] : node_hours) *exposure.node_h += hours;
  return exposure;
}

Exposure ExposureBetween(const FaultRecords& records, const FaultOptions& options, Observation observation,
                         TimeNs since, TimeNs until) {
  observation.since = since;
  observation.until = until;
  observation.exposure.system_h = Hours(since, until);
  return FleetExposure(records, options, observation);
}

Observation Observe(const FaultRecords& records, const FaultOptions& options) {
  Observation observation{.gpus = options.fleet_gpus, .nodes = options.fleet_nodes};
  if (!records.inventory.empty()) {
    std::set<std::string_view> hosts;
    int gpus = 0;
    for (const InventoryRow& row : records.inventory) {
      hosts.insert(row.host);
      gpus += row.gpus;
    }
    observation.gpus = options.fleet_gpus.value_or(gpus);
    observation.nodes = options.fleet_nodes.value_or(static_cast<int>(hosts.size()));
  }
  // Without a kernel log, no error was looked for, and a count of zero would mean nothing.
  if (records.log.hosts.empty()) return observation;
  SetWindow(observation, records.log, options.window);
  observation.exposure = FleetExposure(records, options, observation);
  SetCoverage(observation, records);
  return observation;
}

}  // namespace gputriage::faults
