#include "faults/availability.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>

#include "base/text.h"
#include "faults/analysis/exposure.h"
#include "faults/outage_scope.h"
#include "stats/counts.h"
#include "stats/survival.h"

namespace gputriage::faults {
namespace {

using Outages = std::vector<ScopedOutage>;

TimeBetweenFaults Between(std::size_t faults, std::optional<double> hours) {
  const Mtbe mtbe = MeanTimeBetween(faults, hours);
  if (!mtbe.low_h) return {};
  return {mtbe.hours, {{*mtbe.low_h, mtbe.high_h.value_or(std::numeric_limits<double>::infinity())}}};
}

std::optional<double> ShareUp(double down_node_h, std::optional<double> node_h) {
  if (!node_h || *node_h <= 0) return std::nullopt;
  return 1 - down_node_h / *node_h;
}

DownSpans SpansOf(const Outages& outages) {
  DownSpans spans;
  for (const ScopedOutage& outage : outages) {
    if (!outage.span.Empty()) spans[outage.node].push_back(outage.span);
  }
  for (auto& [node, down] : spans) down = Unite(std::move(down));
  return spans;
}

constexpr Interval kAllTime{INT64_MIN, INT64_MAX};

double TotalHours(const DownSpans& spans, const Interval& within = kAllTime) {
  double total_s = 0;
  for (const auto& [node, down] : spans) {
    for (const Interval& span : down) total_s += span.Within(within).DurationS();
  }
  return total_s / kSecondsPerHour;
}

std::size_t CountBegun(const Outages& outages) {
  return static_cast<std::size_t>(std::ranges::count(outages, true, &ScopedOutage::began_inside));
}

RepairTimes RepairTimesOf(const Outages& outages) {
  std::vector<stats::Spell> spells;
  std::vector<double> finished_h;
  for (const ScopedOutage& outage : outages) {
    if (!outage.began_inside) continue;
    spells.push_back({outage.span.Hours(), outage.ended_inside});
    if (outage.ended_inside) finished_h.push_back(spells.back().length);
  }
  const stats::SurvivalCurve curve(spells);
  return {.finished = finished_h.size(),
          .open = spells.size() - finished_h.size(),
          .mean_h = finished_h.empty() ? std::nullopt : std::optional(stats::Mean(finished_h)),
          .median_h = curve.Quantile(0.5),
          .median_interval = curve.QuantileInterval(0.5),
          .p90_h = curve.Quantile(0.9),
          .p99_h = curve.Quantile(0.99)};
}

std::vector<OutageTally> TallyBy(const Outages& outages, std::string Outage::*field, std::optional<double> node_h) {
  std::map<std::string, Outages> groups;
  for (const ScopedOutage& outage : outages) groups[outage.source->*field].push_back(outage);
  std::vector<OutageTally> tallies;
  tallies.reserve(groups.size());
  for (const auto& [name, group] : groups) {
    tallies.push_back({.name = name,
                       .faults = CountBegun(group),
                       .down_node_h = TotalHours(SpansOf(group)),
                       .node_mtbf = Between(CountBegun(group), node_h),
                       .median_repair_h = RepairTimesOf(group).median_h});
  }
  std::ranges::stable_sort(tallies, std::greater(), &OutageTally::down_node_h);
  return tallies;
}

std::vector<OutageTally> TallyMonths(const Outages& faults, const DownSpans& spans, const OutageScope& scope,
                                     bool dated) {
  std::vector<OutageTally> months;
  for (TimeNs from = scope.since; from < scope.until;) {
    const TimeNs to = std::min(scope.until, dated ? StartOfNextMonth(from) : from + 30 * kNsPerDay);
    OutageTally month{.name =
                          dated ? FormatIsoTime(from).substr(0, 7) : fmt::format("from day {}", 30 * months.size())};
    for (const ScopedOutage& fault : faults) {
      if (fault.began_inside && fault.span.from >= from && (fault.span.from < to || to == scope.until)) ++month.faults;
    }
    month.down_node_h = TotalHours(spans, {from, to});
    const auto node_h = scope.NodeHours(from, to);
    month.availability = ShareUp(month.down_node_h, node_h);
    month.node_mtbf = Between(month.faults, node_h);
    months.push_back(std::move(month));
    from = to;
  }
  return months;
}

void CountNodesDown(Availability& result) {
  const std::vector<DownLevel> levels = result.downtime.Levels();
  if (levels.empty()) return;
  result.down_p50 = DownQuantile(levels, 0.5);
  result.down_p99 = DownQuantile(levels, 0.99);
  result.down_max = std::ranges::max(levels, {}, &DownLevel::down).down;
  if (!result.fleet_nodes) return;
  const double share_down = result.down_node_h / result.window_h / *result.fleet_nodes;
  int down = static_cast<int>(share_down * *result.fleet_nodes);
  while (stats::BinomialTail(down + 1, *result.fleet_nodes, share_down) > 0.01) ++down;
  result.down_p99_if_independent = down;
}

}  // namespace

std::optional<Interval> SpanOfLogsAndJobs(const FaultRecords& records) {
  std::optional<Interval> span;
  const auto add = [&](const Interval& more) { span = span.value_or(more).Spanning(more); };
  for (const HostLog& log : records.log.hosts) std::ranges::for_each(log.covered, add);
  for (const Allocation& job : records.jobs.jobs) {
    if (!job.start) continue;
    // Not its start: an export lists jobs that began long before its period.
    const TimeNs last_seen = job.end.value_or(*job.start + FromSeconds(job.elapsed_s.value_or(0)));
    add({last_seen, last_seen});
  }
  return span;
}

std::optional<Availability> AnalyseAvailability(const OutageHistory& history,
                                                const std::vector<InventoryRow>& inventory, const FaultOptions& options,
                                                std::optional<Interval> evidence) {
  if (history.outages.empty()) return std::nullopt;
  const OutageScope scope = ScopeOutages(history, inventory, options, evidence);
  Outages faults = scope.outages;
  std::erase_if(faults, [](const ScopedOutage& outage) { return outage.planned; });
  const DownSpans spans = SpansOf(faults);
  const auto node_h = scope.NodeHours(scope.since, scope.until);

  Availability result{.dated = history.dated,
                      .window_h = ToSeconds(scope.until - scope.since) / kSecondsPerHour,
                      .fleet_nodes = scope.fleet_nodes,
                      .faults = CountBegun(faults),
                      .down_node_h = TotalHours(spans),
                      .repair = RepairTimesOf(faults),
                      .by_category = TallyBy(faults, &Outage::category, node_h),
                      .by_month = TallyMonths(faults, spans, scope, history.dated),
                      .by_node = TallyBy(faults, &Outage::host, std::nullopt),
                      .downtime = Downtime(spans, scope.since, scope.until),
                      .doubt = scope.doubt,
                      .misses_window = scope.misses_window,
                      .warnings = scope.warnings,
                      .assumptions = scope.assumptions};
  result.system_mtbf = Between(result.faults, result.window_h);
  result.node_mtbf = Between(result.faults, node_h);
  result.availability = ShareUp(result.down_node_h, node_h);
  result.planned_outages = scope.outages.size() - faults.size();
  result.planned_node_h = TotalHours(SpansOf(scope.outages)) - result.down_node_h;
  result.availability_with_planned = ShareUp(result.down_node_h + result.planned_node_h, node_h);
  std::ranges::stable_sort(result.by_node, std::greater(), &OutageTally::faults);
  for (const OutageTally& node : result.by_node) result.nodes_with_faults += node.faults > 0 ? 1 : 0;
  CountNodesDown(result);
  return result;
}

}  // namespace gputriage::faults
