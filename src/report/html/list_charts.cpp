// Charts that are lists with the most important first, and so are cut at the end.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "report/html/blocks.h"
#include "report/html/page_data.h"

namespace gputriage::report::html {
namespace {

constexpr std::size_t kLeastItems = 16;
constexpr std::size_t kMostEvents = 20'000;
constexpr std::size_t kMostEdges = 60;  // more cannot be followed by eye
constexpr std::size_t kMostBarSeries = 8;

std::string CutNote(std::size_t kept, std::size_t count, std::string_view noun) {
  if (kept == count) return "";
  return fmt::format("Only the first {} of {} fit on this page.", WithThousands(static_cast<double>(kept)),
                     Count(count, noun));
}

// Series that have no colour of their own are summed, so that each bar keeps its total.
std::vector<BarSeries> SeriesToDraw(const BarChart& chart) {
  std::vector<BarSeries> drawn;
  for (const BarSeries& series : chart.series) {
    if (drawn.size() < kMostBarSeries) {
      drawn.push_back(series);
      drawn.back().values.resize(chart.names.size(), std::nan(""));
      continue;
    }
    drawn.back().name = Count(chart.series.size() - kMostBarSeries + 1, "other");
    for (std::size_t i = 0; i < std::min(series.values.size(), chart.names.size()); ++i) {
      double& sum = drawn.back().values[i];
      if (std::isfinite(series.values[i])) sum = (std::isfinite(sum) ? sum : 0) + series.values[i];
    }
  }
  return drawn;
}

}  // namespace

Object Encode(const EstimateChart& chart, std::size_t bytes) {
  const auto encode_row = [&](std::size_t i) {
    const Estimate& row = chart.rows[i];
    return Array{Label(row.name), row.value, row.low, row.high};
  };
  Array rows = TakeWhatFits(chart.rows.size(), bytes, encode_row, kLeastItems);
  const std::string note = CutNote(rows.size(), chart.rows.size(), "row");
  return {{"kind", "estimates"},
          {"title", Label(chart.title)},
          {"unit", Label(chart.unit)},
          {"log", chart.log_scale},
          {"reference", chart.reference},
          {"rows", std::move(rows)},
          {"note", note}};
}

Object Encode(const EventTimeline& timeline, std::size_t bytes) {
  const auto encode_event = [&](std::size_t i) {
    const Event& event = timeline.events[i];
    return Array{Label(event.row), Label(event.kind), Label(event.label), event.x};
  };
  Array events = TakeWhatFits(std::min(timeline.events.size(), kMostEvents), bytes, encode_event, kLeastItems);
  const std::string note = CutNote(events.size(), timeline.events.size(), "event");
  return {{"kind", "timeline"},         {"title", Label(timeline.title)}, {"xTitle", Label(timeline.x_title)},
          {"time", timeline.x_is_time}, {"events", std::move(events)},    {"note", note}};
}

Object Encode(const Graph& graph, std::size_t bytes) {
  const auto encode_edge = [&](std::size_t i) {
    const Edge& edge = graph.edges[i];
    const double weight = std::isfinite(edge.weight) ? std::clamp(edge.weight, 0.0, 1.0) : 0;
    return Array{Label(edge.from), Label(edge.to), Label(edge.label), std::round(100 * weight) / 100, edge.dashed};
  };
  Array edges = TakeWhatFits(std::min(graph.edges.size(), kMostEdges), bytes, encode_edge, kLeastItems);
  const std::string note = CutNote(edges.size(), graph.edges.size(), "arrow");
  return {{"kind", "graph"},
          {"title", Label(graph.title)},
          {"legend", Prose(graph.legend)},
          {"edges", std::move(edges)},
          {"note", note}};
}

Object Encode(const BarChart& chart, std::size_t bytes) {
  const std::vector<BarSeries> drawn = SeriesToDraw(chart);
  Array names;
  Array colours;
  for (const BarSeries& series : drawn) {
    names.emplace_back(Label(series.name));
    colours.emplace_back(series.colour);
  }
  const auto encode_row = [&](std::size_t i) {
    Array row = {Label(chart.names[i])};
    for (const BarSeries& series : drawn) row.emplace_back(series.values[i]);
    return row;
  };
  Array rows = TakeWhatFits(chart.names.size(), bytes, encode_row, kLeastItems);
  const std::string note = CutNote(rows.size(), chart.names.size(), "bar");
  return {{"kind", "bars"},
          {"title", Label(chart.title)},
          {"unit", Label(chart.unit)},
          {"series", std::move(names)},
          {"colours", std::move(colours)},
          {"upright", chart.upright},
          {"rows", std::move(rows)},
          {"note", note}};
}

Object Encode(const LedgerChart& chart, std::size_t /*bytes*/) {
  const auto encode_row = [](const LedgerRow& row) { return Array{Name(row.line), row.gpu_hours, row.cost}; };
  return {{"kind", "ledger"},
          {"title", Label(chart.title)},
          {"prices", Prose(chart.prices)},
          {"rows", ArrayOf(chart.rows, encode_row)}};
}

}  // namespace gputriage::report::html
