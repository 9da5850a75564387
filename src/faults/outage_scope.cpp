#include "faults/outage_scope.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "faults/planned_work.h"

namespace gputriage::faults {
namespace {

using ServiceByHost = std::map<std::string_view, std::vector<Interval>>;

bool IsDowntime(const Outage& outage) {
  return outage.kind == Outage::Kind::kUnplanned || outage.kind == Outage::Kind::kPlanned;
}

bool AnyOpen(const OutageHistory& history) {
  return std::ranges::any_of(history.outages, [](const Outage& outage) { return !outage.end; });
}

// Whether this many events at random times would hardly all lie within such a share of the window.
bool AreCrowded(const OutageHistory& history, double share) {
  constexpr double kUnlikely = 0.05;
  const auto events = static_cast<double>(history.outages.size());
  const double chance = events * std::pow(share, events - 1) - (events - 1) * std::pow(share, events);
  return share > 0 && share < 0.9 && chance < kUnlikely;
}

// Slurm purges old events, and an export may begin after --since: the rest would pass for a time without faults.
void DoubtCoverage(const OutageHistory& history, TimeNs first, TimeNs last, OutageScope& scope) {
  if (scope.until <= scope.since) return;
  scope.misses_window = first > scope.until || (last < scope.since && !AnyOpen(history));
  const double share = std::max(0.0, ToSeconds(std::min(last, scope.until) - std::max(first, scope.since))) /
                       ToSeconds(scope.until - scope.since);
  if (!scope.misses_window && !AreCrowded(history, share)) return;
  scope.doubt = fmt::format(
      "The history's events run only from {} to {}, which is {:.0f}% of the window. Unless it is "
      "complete for the rest, set --since and --until to what it covers.",
      FormatIsoTime(first), FormatIsoTime(last), 100 * share);
  scope.warnings.push_back(scope.doubt);
}

// An export lists every event that reaches into its period, so a node that has long been off says nothing of its start.
Interval SpanOfEvents(const OutageHistory& history) {
  const auto first_down = std::ranges::find_if(history.outages, IsDowntime);
  const Outage& first = first_down == history.outages.end() ? history.outages.front() : *first_down;
  Interval span{history.dated ? first.start : 0, history.dated ? first.start : 0};
  for (const Outage& outage : history.outages) span.until = std::max(span.until, outage.end.value_or(outage.start));
  return span;
}

// The history is taken to cover what the other evidence does, unless its events are too crowded for that.
Interval DefaultWindow(const OutageHistory& history, const Interval& events, std::optional<Interval> evidence) {
  if (!history.dated || !evidence) return events;
  Interval window = events;
  if (AnyOpen(history)) window.until = std::max(events.until, evidence->until);
  if (!window.Touches(*evidence)) return window;
  const Interval widest = window.Spanning(*evidence);
  return widest.Empty() || AreCrowded(history, window.DurationS() / widest.DurationS()) ? window : widest;
}

void SetWindow(const OutageHistory& history, const TimeWindow& asked, std::optional<Interval> evidence,
               OutageScope& scope) {
  const Interval events = SpanOfEvents(history);
  const Interval usual = DefaultWindow(history, events, evidence);
  const auto [first, last] = events;
  scope.since = asked.since.value_or(usual.from);
  scope.until = std::max(scope.since, asked.until.value_or(usual.until));
  if (!history.dated) {
    scope.assumptions.emplace_back(
        "The outage history has no dates. It is taken to run from its time zero to its last event.");
  } else if (!asked.since || !asked.until) {
    scope.assumptions.push_back(
        fmt::format("The outage history is taken to run from {} to {}. Give --since and --until if it covers more.",
                    FormatIsoTime(scope.since), FormatIsoTime(scope.until)));
  }
  if (scope.since < first || scope.until > last) {
    scope.assumptions.push_back(fmt::format(
        "The outage history is taken to be complete from {} to {}, though its events run only from {} to {}.",
        FormatIsoTime(scope.since), FormatIsoTime(scope.until), FormatIsoTime(first), FormatIsoTime(last)));
    DoubtCoverage(history, first, last, scope);
  }
}

ServiceByHost SetFleetFromInventory(const std::vector<InventoryRow>& inventory, bool dated, OutageScope& scope) {
  ServiceByHost by_host;
  for (const InventoryRow& row : inventory) {
    const TimeWindow served = dated ? row.in_service : TimeWindow{};
    const Interval span{std::max(scope.since, served.since.value_or(scope.since)),
                        std::min(scope.until, served.until.value_or(scope.until))};
    if (!span.Empty()) by_host[row.host].push_back(span);
  }
  for (auto& [host, spans] : by_host) {
    spans = Unite(std::move(spans));
    scope.service.insert(scope.service.end(), spans.begin(), spans.end());
  }
  if (!by_host.empty()) scope.fleet_nodes = static_cast<int>(by_host.size());
  return by_host;
}

// Slurm starts a new row when a node that is out changes state, as from DRAIN to DOWN. That is still one outage.
std::vector<ScopedOutage> JoinContinuations(const std::vector<Outage>& outages, const std::vector<bool>& planned) {
  std::vector<ScopedOutage> joined;
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> latest;
  for (std::size_t i = 0; i < outages.size(); ++i) {
    const Outage& outage = outages[i];
    if (!IsDowntime(outage)) continue;
    const auto [entry, is_new] = latest.try_emplace({outage.host, outage.reason}, 0);
    // A node that does not come back from planned work has a fault from then on.
    if (is_new || !joined[entry->second].ended_inside || joined[entry->second].span.until != outage.start ||
        (joined[entry->second].planned && !planned[i])) {
      entry->second = joined.size();
      joined.push_back({.source = &outage, .span = {.from = outage.start}, .planned = planned[i]});
    }
    joined[entry->second].span.until = outage.end.value_or(outage.start);
    joined[entry->second].ended_inside = outage.end.has_value();
  }
  return joined;
}

// False when nothing of the outage is left.
bool CutTo(TimeNs since, TimeNs until, ScopedOutage& outage) {
  Interval& span = outage.span;
  if (span.from > until || (outage.ended_inside && span.from < since && span.until <= since)) return false;
  outage.began_inside = outage.began_inside && span.from >= since;
  outage.ended_inside = outage.ended_inside && span.until <= until;
  span.from = std::max(span.from, since);
  span.until = outage.ended_inside ? span.until : until;
  return true;
}

bool CutToService(const ServiceByHost& service, ScopedOutage& outage) {
  const auto found = service.find(outage.source->host);
  if (found == service.end()) return false;
  for (const Interval& served : found->second) {
    if (CutTo(served.from, served.until, outage)) return true;
  }
  return false;
}

}  // namespace

std::optional<double> OutageScope::NodeHours(TimeNs from, TimeNs to) const {
  if (!fleet_nodes) return std::nullopt;
  if (service.empty()) return *fleet_nodes * ToSeconds(to - from) / kSecondsPerHour;
  double total_s = 0;
  for (const Interval& span : service) total_s += span.Within({from, to}).DurationS();
  return total_s / kSecondsPerHour;
}

OutageScope ScopeOutages(const OutageHistory& history, const std::vector<InventoryRow>& inventory,
                         const FaultOptions& options, std::optional<Interval> evidence) {
  OutageScope scope{.fleet_nodes = options.fleet_nodes};
  const TimeWindow asked = history.dated ? options.window : TimeWindow{};
  if (!history.dated && (options.window.since || options.window.until)) {
    scope.warnings.emplace_back("The outage history has no dates, so --since and --until do not apply to it.");
  }
  SetWindow(history, asked, evidence, scope);
  const ServiceByHost service =
      scope.fleet_nodes ? ServiceByHost{} : SetFleetFromInventory(inventory, history.dated, scope);

  std::map<std::string_view, std::uint32_t> numbers;
  std::set<std::string> unlisted;
  for (ScopedOutage& outage :
       JoinContinuations(history.outages, MarkPlanned(history.outages, options.planned_pattern))) {
    if (outage.span.from == asked.until || !CutTo(scope.since, scope.until, outage)) continue;
    const std::string& host = outage.source->host;
    if (!service.empty() && !CutToService(service, outage)) {
      unlisted.insert(host);
      continue;
    }
    const auto [entry, is_new] = numbers.try_emplace(host, static_cast<std::uint32_t>(scope.hosts.size()));
    if (is_new) scope.hosts.push_back(host);
    outage.node = entry->second;
    scope.outages.push_back(outage);
  }
  if (const auto resting = std::ranges::count_if(history.outages, std::not_fn(IsDowntime)); resting > 0) {
    scope.assumptions.push_back(fmt::format("Nodes that were off to save power or not yet in service ({}) count as up.",
                                            Count(static_cast<std::size_t>(resting), "event")));
  }
  if (!unlisted.empty()) {
    scope.warnings.push_back(
        fmt::format("Outages of {} are left out, because the inventory does not have them in service then: {}.",
                    Count(unlisted.size(), "node"), ListSome({unlisted.begin(), unlisted.end()})));
  }
  if (scope.fleet_nodes && static_cast<std::size_t>(*scope.fleet_nodes) < scope.hosts.size()) {
    throw UsageError(
        fmt::format("--fleet-nodes is {}, but the history has outages on {}. Count every node that it covers.",
                    *scope.fleet_nodes, Count(scope.hosts.size(), "node")));
  }
  return scope;
}

}  // namespace gputriage::faults
