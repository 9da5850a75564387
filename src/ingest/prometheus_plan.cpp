#include "ingest/prometheus_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "ingest/prometheus_pool.h"
#include "model/metrics.h"
#include "sources/dcgm/dcgm_labels.h"

namespace gputriage::ingest {
namespace {

using sources::DcgmField;
using enum Metric;

constexpr auto kOwnFields = std::to_array<DcgmField>({
    {"gputriage_gpu_temperature_celsius", "", kTempC, "C"},
    {"gputriage_gpu_power_watts", "", kPowerW, "W"},
    {"gputriage_gpu_utilization_ratio", "", kUtilPct, "", 100},
    {"gputriage_gpu_sm_clock_hertz", "", kSmClockMhz, "Hz", 1e-6},
    {"gputriage_gpu_energy_joules_total", "", kEnergyJ, "J"},
    {"gputriage_gpu_clock_event_reasons", "", kTempC, "", 1, DcgmField::Role::kReasons},
});

const DcgmField* FindField(std::string_view name) {
  const auto* own = std::ranges::find(kOwnFields, name, &DcgmField::name);
  return own != kOwnFields.end() ? own : sources::FindDcgmField(name);
}

// How the series of one GPU are combined, and how the scrapes within a step are.
std::pair<std::string_view, std::string_view> Aggregation(const DcgmField& field) {
  if (field.role == DcgmField::Role::kReasons || field.role == DcgmField::Role::kJobId || IsCounter(field.metric))
    return {"max", "last"};
  // Newer exporters start a series for each Xid, with its code as a label.
  const bool is_code = kMetricInfo[Index(field.metric)].kind == MetricKind::kCode;
  if (is_code || field.metric == kTempC || field.metric == kMemTempC) return {"max", "max"};
  if (field.metric == kTempMarginC) return {"min", "min"};
  return {"avg", "avg"};
}

std::string Selector(const PrometheusSource& source, std::vector<std::string> matchers) {
  matchers.insert(matchers.end(), source.matchers.begin(), source.matchers.end());
  return "{" + Join(matchers, ",") + "}";
}

// What an index endpoint lists, for one metric or for all.
std::vector<std::string> ListIndex(const PrometheusSource& source, devices::PrometheusClient& client,
                                   const std::string& endpoint, const std::string& metric) {
  devices::PrometheusClient::Parameters parameters = {{"start", ApiTime(source.since)}, {"end", ApiTime(source.until)}};
  if (!metric.empty()) parameters.emplace_back("match[]", metric + Selector(source, {}));
  std::vector<std::string> items;
  client.Ask(endpoint, parameters).ForEachItem([&](io::JsonValue item) {
    items.emplace_back(item.String().value_or(""));
  });
  std::erase(items, "");
  return items;
}

// Nothing where other labels may decide, as they do when the value names a container.
std::optional<std::string> HostNamedBy(const PrometheusPlan& plan, const std::string& value) {
  const auto host_beside = [&](const std::string& others) {
    io::Labels labels;
    for (const std::string& name : plan.grouping) labels.push_back({name, name == plan.host_label ? value : others});
    return sources::DcgmLabelReader().Read(labels).host;
  };
  const std::string host = host_beside("one");
  return !host.empty() && host == host_beside("another") ? std::optional(host) : std::nullopt;
}

}  // namespace

std::map<std::string, std::vector<std::string>> ListMetrics(const PrometheusSource& source,
                                                            devices::PrometheusClient& client,
                                                            const std::function<bool(const std::string&)>& wanted) {
  std::vector<std::string> names = ListIndex(source, client, "label/__name__/values", "");
  std::erase_if(names, [&](const std::string& name) { return !devices::IsPromqlName(name) || !wanted(name); });
  std::map<std::string, std::vector<std::string>> metrics;
  AskInOrder(
      client, names.size(),
      [&](devices::PrometheusClient& own, std::size_t i) { return ListIndex(source, own, "labels", names[i]); },
      [&](std::size_t i, std::vector<std::string> labels) {
        std::erase(labels, "__name__");
        if (!labels.empty()) metrics[names[i]] = std::move(labels);
      });
  return metrics;
}

std::string CoarsestResolution(const PrometheusSource& source, const DcgmField& field) {
  // Downsampled data keeps no last value, and the mean of a mask or of a job's number is another one.
  return fmt::format("{}s", Aggregation(field).second == "last" ? 0 : source.step_ns / kNsPerSecond);
}

std::string PrometheusPlan::Query(const PrometheusSource& source, const Metric& metric,
                                  const std::vector<std::string>& some_hosts) const {
  std::vector<std::string> matchers = {host_label +
                                       (some_hosts.empty() ? "=\"\"" : "=~" + devices::PromqlAnyOf(some_hosts))};
  std::vector<std::string> kept = grouping;
  if (metric.by_use) kept.insert(kept.end(), uses.begin(), uses.end());
  const auto [over_series, over_time] = Aggregation(*metric.field);
  // A range of one step, unlike a bare selector, never carries an old reading into a gap.
  return fmt::format("{} by ({}) ({}_over_time({}{}[{}s]))", over_series, Join(kept, ","), over_time, metric.name,
                     Selector(source, std::move(matchers)), source.step_ns / kNsPerSecond);
}

PrometheusPlan PlanQueries(const PrometheusSource& source, devices::PrometheusClient& client) {
  PrometheusPlan plan{.host_label = "instance"};
  std::set<std::string> labels;
  const auto is_read = [](const std::string& name) { return FindField(name) != nullptr; };
  for (const auto& [name, own_labels] : ListMetrics(source, client, is_read)) {
    const DcgmField* field = FindField(name);
    plan.metrics.push_back({name, field, field->DiffersBySlice()});
    labels.insert(own_labels.begin(), own_labels.end());
  }
  if (plan.metrics.empty()) return plan;
  // The other fields show which unit these have.
  std::stable_partition(plan.metrics.begin(), plan.metrics.end(),
                        [](const auto& metric) { return !metric.field->has_two_units; });
  std::stable_partition(plan.metrics.begin(), plan.metrics.end(),
                        [](const auto& metric) { return metric.field->role != DcgmField::Role::kFallback; });
  // Every metric carries the holders' labels, so one is enough to learn them from.
  if (std::ranges::none_of(plan.metrics, &PrometheusPlan::Metric::by_use)) plan.metrics.front().by_use = true;
  for (const std::string& label : labels) {
    if (!devices::IsPromqlName(label)) continue;
    if (sources::IsOriginLabel(label)) plan.grouping.push_back(label);
    if (sources::IsUseLabel(label)) plan.uses.push_back(label);
  }
  constexpr std::array<std::string_view, 3> kHostLabels = {"Hostname", "hostname", "host"};
  if (const auto found = std::ranges::find_first_of(plan.grouping, kHostLabels); found != plan.grouping.end())
    plan.host_label = *found;
  std::set<std::string> hosts;
  AskInOrder(
      client, plan.metrics.size(),
      [&](devices::PrometheusClient& own, std::size_t i) {
        return ListIndex(source, own, "label/" + plan.host_label + "/values", plan.metrics[i].name);
      },
      [&](std::size_t, const std::vector<std::string>& values) { hosts.insert(values.begin(), values.end()); });
  std::ranges::copy_if(hosts, std::back_inserter(plan.hosts), [&](const std::string& value) {
    const auto host = source.shard ? HostNamedBy(plan, value) : std::nullopt;
    return !host || source.shard.value_or(ShardId()).Holds(*host);
  });
  return plan;
}

std::string ApiTime(TimeNs time) { return fmt::format("{}.{:03}", time / kNsPerSecond, time / 1'000'000 % 1000); }

}  // namespace gputriage::ingest
