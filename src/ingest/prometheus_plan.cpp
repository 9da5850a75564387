#include "ingest/prometheus_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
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

}  // namespace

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
  const auto list = [&](const std::string& endpoint, const std::string& names) {
    std::vector<std::string> items;
    client
        .Ask(endpoint, {{"match[]", Selector(source, {"__name__=~" + names})},
                        {"start", ApiTime(source.since)},
                        {"end", ApiTime(source.until)}})
        .ForEachItem([&](io::JsonValue item) { items.emplace_back(item.String().value_or("")); });
    std::erase(items, "");
    std::ranges::sort(items);
    return items;
  };
  PrometheusPlan plan{.host_label = "instance"};
  std::vector<std::string> names;
  for (const std::string& name :
       list("label/__name__/values", R"("DCGM_FI_.+|dcgm_.+|nvidia_gpu_.+|gputriage_gpu_.+")")) {
    const DcgmField* field = FindField(name);
    if (field == nullptr) continue;
    plan.metrics.push_back({name, field, field->DiffersBySlice()});
    names.push_back(name);
  }
  if (names.empty()) return plan;
  std::stable_partition(plan.metrics.begin(), plan.metrics.end(),
                        [](const auto& metric) { return metric.field->role != DcgmField::Role::kFallback; });
  // Every metric carries the holders' labels, so one is enough to learn them from.
  if (std::ranges::none_of(plan.metrics, &PrometheusPlan::Metric::by_use)) plan.metrics.front().by_use = true;
  for (const std::string& label : list("labels", devices::PromqlAnyOf(names))) {
    if (label == "__name__" || !devices::IsPromqlName(label)) continue;
    if (sources::IsOriginLabel(label)) plan.grouping.push_back(label);
    if (sources::IsUseLabel(label)) plan.uses.push_back(label);
  }
  constexpr std::array<std::string_view, 3> kHostLabels = {"Hostname", "hostname", "host"};
  if (const auto found = std::ranges::find_first_of(plan.grouping, kHostLabels); found != plan.grouping.end())
    plan.host_label = *found;
  plan.hosts = list("label/" + plan.host_label + "/values", devices::PromqlAnyOf(names));
  return plan;
}

std::string ApiTime(TimeNs time) { return fmt::format("{}.{:03}", time / kNsPerSecond, time / 1'000'000 % 1000); }

}  // namespace gputriage::ingest
