#include "views/availability_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "views/interval_value.h"

namespace gputriage::views {
namespace {

using faults::Availability;
using faults::OutageTally;
using report::Array;
using report::Object;
using report::Value;

constexpr std::size_t kWorstNodes = 20;

std::string Hours(double hours) { return WithThousands(hours, hours < 10 ? 2 : hours < 100 ? 1 : 0); }

std::string Span(double hours) { return FormatDuration(hours * kSecondsPerHour); }

std::string RangeText(const std::optional<stats::Interval>& hours, std::string (*spell)(double) = Hours) {
  if (!hours) return "";
  return std::isinf(hours->high) ? "over " + spell(hours->low) : spell(hours->low) + " to " + spell(hours->high);
}

bool HasCategories(const Availability& nodes) {
  return std::ranges::any_of(nodes.by_category, [](const OutageTally& tally) { return !tally.name.empty(); });
}

Array CategoryData(const Availability& nodes) {
  Array categories;
  for (const OutageTally& tally : nodes.by_category) {
    categories.emplace_back(Object{{"category", report::TextOrNull(tally.name)},
                                   {"faults", tally.faults},
                                   {"down_node_hours", tally.down_node_h},
                                   {"node_mtbf_h", tally.node_mtbf.mean_h},
                                   {"node_mtbf_h_ci95", IntervalValue(tally.node_mtbf.interval)},
                                   {"median_repair_h", tally.median_repair_h}});
  }
  return categories;
}

Array MonthData(const Availability& nodes) {
  Array months;
  for (const OutageTally& tally : nodes.by_month) {
    months.emplace_back(Object{{"month", tally.name},
                               {"faults", tally.faults},
                               {"down_node_hours", tally.down_node_h},
                               {"node_mtbf_h", tally.node_mtbf.mean_h},
                               {"node_mtbf_h_ci95", IntervalValue(tally.node_mtbf.interval)},
                               {"availability", tally.availability}});
  }
  return months;
}

Array WorstNodeData(const Availability& nodes) {
  Array worst;
  for (const OutageTally& tally : std::span(nodes.by_node).first(std::min(kWorstNodes, nodes.by_node.size()))) {
    worst.emplace_back(Object{{"host", tally.name}, {"faults", tally.faults}, {"down_node_hours", tally.down_node_h}});
  }
  return worst;
}

Object NodesData(const Availability& nodes, bool known) {
  const faults::RepairTimes& repair = nodes.repair;
  Object data{{"faults", nodes.faults},
              {"node_mtbf_h", nodes.node_mtbf.mean_h},
              {"node_mtbf_h_ci95", IntervalValue(nodes.node_mtbf.interval)},
              {"availability", nodes.availability},
              {"down_p50", nodes.down_p50},
              {"down_p99", nodes.down_p99},
              {"down_max", nodes.down_max},
              {"down_p99_if_independent", nodes.down_p99_if_independent},
              {"node_count", nodes.fleet_nodes},
              {"nodes_with_faults", nodes.nodes_with_faults},
              {"window_h", nodes.window_h},
              {"down_node_hours", nodes.down_node_h},
              {"system_mtbf_h", nodes.system_mtbf.mean_h},
              {"system_mtbf_h_ci95", IntervalValue(nodes.system_mtbf.interval)},
              {"repair", Object{{"finished", repair.finished},
                                {"open", repair.open},
                                {"mean_h", repair.mean_h},
                                {"median_h", repair.median_h},
                                {"median_h_ci95", IntervalValue(repair.median_interval)},
                                {"p90_h", repair.p90_h},
                                {"p99_h", repair.p99_h}}},
              {"planned", Object{{"outages", nodes.planned_outages}, {"down_node_hours", nodes.planned_node_h}}},
              {"availability_with_planned", nodes.availability_with_planned}};
  if (!known) {
    for (report::Member& member : data) member.value = Value();
  }
  data.insert(data.end(),
              {{"by_category", CategoryData(nodes)}, {"by_month", MonthData(nodes)}, {"worst", WorstNodeData(nodes)}});
  return data;
}

std::string Answer(const Availability& nodes) {
  std::string text = fmt::format("The outage history has {} on {}", Count(nodes.faults, "fault"),
                                 Count(nodes.nodes_with_faults, "node"));
  if (nodes.window_h <= 0) return text + ", and spans no time. Give --since and --until for rates.";
  text += fmt::format(" in {}.", Span(nodes.window_h));
  if (nodes.node_mtbf.mean_h) {
    text += fmt::format(" A node fails every {} h (95%: {}).", Hours(*nodes.node_mtbf.mean_h),
                        RangeText(nodes.node_mtbf.interval));
  } else if (nodes.node_mtbf.interval) {
    text +=
        fmt::format(" A node's time between faults is {} h, at 95% confidence.", RangeText(nodes.node_mtbf.interval));
  }
  text += nodes.availability ? fmt::format(" Availability was {:.3f}%.", 100 * *nodes.availability)
                             : " Availability and the rate for each node need --fleet-nodes or an inventory.";
  if (nodes.down_p99 && nodes.down_node_h > 0) {
    text += *nodes.down_p99 == 0 ? " For 99% of the time no node was down"
                                 : fmt::format(" For 99% of the time no more than {} down",
                                               Count(*nodes.down_p99, "node was", "nodes were"));
    const int independent = nodes.down_p99_if_independent.value_or(*nodes.down_p99);
    text += independent < *nodes.down_p99 ? fmt::format("; independent faults would give {}.", independent) : ".";
  }
  return text;
}

std::string RepairText(const faults::RepairTimes& repair) {
  std::vector<std::string> parts;
  if (repair.median_h)
    parts.push_back(fmt::format("Half of the repairs took up to {} (95%: {}).", Span(*repair.median_h),
                                RangeText(repair.median_interval, Span)));
  if (repair.p90_h) parts.push_back(fmt::format("Nine in ten took up to {}.", Span(*repair.p90_h)));
  if (repair.mean_h)
    parts.push_back(
        fmt::format("The mean of {} is {}.", Count(repair.finished, "finished repair"), Span(*repair.mean_h)));
  if (repair.open > 0)
    parts.push_back(fmt::format("{} still open at the end.", Count(repair.open, "outage was", "outages were")));
  return Join(parts, " ");
}

std::string PlannedText(const Availability& nodes) {
  std::string text = fmt::format("Planned maintenance is set apart: {} and {} node-hours.",
                                 Count(nodes.planned_outages, "outage"), Hours(nodes.planned_node_h));
  if (nodes.availability_with_planned)
    text += fmt::format(" With it, availability was {:.3f}%.", 100 * *nodes.availability_with_planned);
  return text;
}

// Columns that hold only nulls are not shown.
report::Table TallyTable(const std::string& title, const std::vector<OutageTally>& tallies, std::size_t terminal_rows) {
  report::Table table{.columns = {{title},
                                  {"Faults", 0},
                                  {"Node-hours down"},
                                  {"Node MTBF h", 0},
                                  {"95%"},
                                  {"Availability %", 3},
                                  {"Median repair h"}},
                      .terminal_rows = terminal_rows};
  for (const OutageTally& tally : tallies) {
    table.rows.push_back({tally.name.empty() ? "not given" : tally.name, tally.faults, tally.down_node_h,
                          tally.node_mtbf.mean_h, report::TextOrNull(RangeText(tally.node_mtbf.interval)),
                          report::PercentOrNull(tally.availability), tally.median_repair_h});
  }
  return table;
}

report::Section AvailabilitySection(const Availability& nodes) {
  report::Section section{.id = "availability", .title = "Node availability"};
  if (nodes.faults > 0) section.blocks.emplace_back(report::Paragraph{RepairText(nodes.repair)});
  if (nodes.planned_outages > 0) section.blocks.emplace_back(report::Paragraph{PlannedText(nodes)});
  if (nodes.window_h > 0) section.blocks.emplace_back(NodesDownChart(nodes));
  if (HasCategories(nodes)) section.blocks.emplace_back(TallyTable("Category", nodes.by_category, 8));
  if (nodes.by_month.size() > 1) section.blocks.emplace_back(TallyTable("Month", nodes.by_month, 24));
  if (!nodes.by_node.empty()) section.blocks.emplace_back(TallyTable("Node", nodes.by_node, 5));
  return section;
}

}  // namespace

report::LineChart NodesDownChart(const Availability& availability) {
  const double unit_s = availability.dated ? 1 : kSecondsPerDay;
  report::Line line{.name = "nodes down"};
  for (const faults::DownLevel& level : availability.downtime.Levels()) {
    // The level ends just before the next begins, so that the line is drawn as steps.
    const double start = ToSeconds(level.span.from) / unit_s;
    line.x.insert(line.x.end(), {start, start + 0.999 * level.span.DurationS() / unit_s});
    line.y.insert(line.y.end(), 2, static_cast<float>(level.down));
  }
  return {.title = "Nodes down with a fault",
          .y_title = "nodes",
          .x_title = availability.dated ? "time" : "day",
          .x_is_time = availability.dated,
          .lines = {std::move(line)}};
}

void AddHistoryNotes(const Availability& availability, report::View& view) {
  for (const std::string& warning : availability.warnings) view.provenance.warnings.push_back(warning);
  for (const std::string& assumption : availability.assumptions) view.provenance.assumptions.push_back(assumption);
}

void AddAvailability(const std::optional<Availability>& availability, report::View& view) {
  if (!availability || availability->misses_window) {
    view.data.push_back({"nodes", NodesData({}, false)});
    if (availability) view.answer.push_back("Cannot tell the availability. " + availability->doubt);
    view.checks.push_back({"node_availability", CheckStatus::kNotChecked,
                           availability ? "the history has no event in the window" : "no history of node outages",
                           kCollectOutages});
    return;
  }
  const Availability& nodes = *availability;
  view.data.push_back({"nodes", NodesData(nodes, true)});
  view.answer.push_back(Answer(nodes));
  if (!nodes.doubt.empty()) view.answer.push_back(nodes.doubt);
  if (nodes.availability) {
    view.checks.push_back({"node_availability",
                           nodes.faults > 0 || nodes.down_node_h > 0 ? CheckStatus::kFound : CheckStatus::kPassed,
                           Count(nodes.faults, "fault")});
  } else {
    view.checks.push_back({"node_availability", CheckStatus::kNotChecked,
                           nodes.window_h > 0 ? "the fleet's size is unknown: give --fleet-nodes or an inventory"
                                              : "the history spans no time"});
  }
  AddHistoryNotes(nodes, view);
  report::Section section = AvailabilitySection(nodes);
  if (!section.blocks.empty()) view.sections.push_back(std::move(section));
}

}  // namespace gputriage::views
