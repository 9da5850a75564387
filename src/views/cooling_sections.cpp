#include "views/cooling_sections.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace gputriage::views {
namespace {

using report::Value;
using thermal::GpuAssessment;
using thermal::NodeAssessment;
using thermal::Rating;

constexpr std::size_t kNodesCharted = 8;
constexpr std::size_t kNodesInBars = 24;
constexpr std::size_t kGpusListed = 500;
constexpr double kExcessScaleC = 10;

report::HeatMap SlotMap(const std::vector<NodeAssessment>& nodes, std::string title,
                        std::optional<double> GpuAssessment::*figure) {
  report::HeatMap map{.title = std::move(title), .unit = "°C"};
  std::size_t slots = 0;
  for (const NodeAssessment& node : nodes) slots = std::max(slots, node.gpus.size());
  for (std::size_t slot = 0; slot < slots; ++slot) map.column_names.push_back(fmt::format("GPU {}", slot));
  for (const NodeAssessment& node : nodes) {
    map.row_names.push_back(node.host->host);
    map.row_links.push_back("host:" + node.host->host);
    const std::size_t first = map.cells.size();
    map.cells.resize(first + slots, NAN);
    for (std::size_t i = 0; i < node.gpus.size(); ++i) {
      const auto index = static_cast<std::size_t>(node.gpus[i].device->identity.index.value_or(static_cast<int>(i)));
      map.cells[first + (index < slots ? index : i)] = (node.gpus[i].*figure).value_or(NAN);
    }
  }
  return map;
}

std::vector<const NodeAssessment*> WidestFirst(const std::vector<NodeAssessment>& nodes) {
  std::vector<const NodeAssessment*> sorted;
  for (const NodeAssessment& node : nodes) {
    if (!node.host->gpus.spread_c.Empty()) sorted.push_back(&node);
  }
  std::ranges::stable_sort(sorted, std::greater(),
                           [](const NodeAssessment* node) { return *node->host->gpus.spread_c.Mean(); });
  return sorted;
}

// Time runs from each log's own start, so that separate runs can be laid over each other.
report::LineChart SpreadChart(std::span<const NodeAssessment* const> nodes) {
  report::LineChart chart{.title = "Hottest minus coolest GPU", .y_title = "°C", .x_title = "Minutes from the start"};
  for (const NodeAssessment* node : nodes) {
    const telemetry::Track& track = node->host->gpus;
    if (track.spans.size() < 2 || track.clock == telemetry::Clock::kNone) continue;
    report::Line& line = chart.lines.emplace_back(report::Line{node->host->host});
    for (const telemetry::Span& span : track.spans) {
      line.x.push_back(ToSeconds(span.first_time - track.rounds.first_time) / 60);
      line.y.push_back(span.spread_c);
    }
  }
  return chart;
}

}  // namespace

report::Section CoolingMaps(const std::vector<NodeAssessment>& nodes) {
  report::HeatMap corrected = SlotMap(nodes, "Excess over what power and slot predict", &GpuAssessment::excess_c);
  corrected.centre = 0;
  corrected.low = -kExcessScaleC;
  corrected.high = kExcessScaleC;
  report::ScatterChart scatter{.title = "Temperature against power, a point for each GPU",
                               .x_title = "W",
                               .y_title = "°C",
                               .series = {{.name = "cooler slots", .colour = "cool"},
                                          {.name = "warmer slots", .colour = "warm"},
                                          {.name = "hot", .colour = "hot"}}};
  for (const NodeAssessment& node : nodes) {
    for (const GpuAssessment& gpu : node.gpus) {
      if (!gpu.temp_c) continue;
      report::Points& points = scatter.series[gpu.cooling == Rating::kHot || node.cooling == Rating::kHot ? 2
                                              : gpu.slot_factor > 1                                       ? 1
                                                                                                          : 0];
      points.x.push_back(static_cast<float>(*gpu.power_w));
      points.y.push_back(static_cast<float>(*gpu.temp_c));
    }
  }
  std::erase_if(scatter.series, [](const report::Points& points) { return points.x.empty(); });
  report::Section section{.id = "cooling", .title = "Cooling", .page_only = true};
  if (!scatter.series.empty())
    section.blocks = {SlotMap(nodes, "Temperature, under steady load where there was any", &GpuAssessment::temp_c),
                      std::move(corrected), std::move(scatter)};
  return section;
}

report::Section SpreadSection(const std::vector<NodeAssessment>& nodes, bool with_page) {
  const std::vector<const NodeAssessment*> sorted = WidestFirst(nodes);
  report::Table table{.columns = {{"Host"},
                                  {"Spread °C"},
                                  {"From load"},
                                  {"From slots"},
                                  {"Left"},
                                  {"Hottest most often"},
                                  {"Node excess °C"}},
                      .terminal_rows = 8};
  report::BarChart bars{.title = "What the spread comes from", .unit = "°C", .series = {{"load"}, {"slots"}, {"left"}}};
  for (const NodeAssessment* node : sorted) {
    const GpuAssessment& hottest = *std::ranges::max_element(node->gpus, std::less(), &GpuAssessment::hottest_share);
    const auto part = [&](double thermal::SpreadParts::*figure) {
      return node->spread ? Value(*node->spread.*figure) : Value();
    };
    table.rows.push_back(
        {node->host->host, node->host->gpus.spread_c.Mean(), part(&thermal::SpreadParts::load_c),
         part(&thermal::SpreadParts::slot_c), part(&thermal::SpreadParts::rest_c),
         fmt::format("{} ({:.0f}%)", hottest.device->identity.Label(), 100 * hottest.hottest_share.value_or(0)),
         node->excess_c});
    if (!node->spread || bars.names.size() == kNodesInBars) continue;
    bars.names.push_back(node->host->host);
    const std::array parts_c = {node->spread->load_c, node->spread->slot_c, node->spread->rest_c};
    for (std::size_t i = 0; i < parts_c.size(); ++i) bars.series[i].values.push_back(parts_c[i]);
  }
  report::Section section{.id = "spread", .title = "Spread, widest first"};
  if (!sorted.empty()) section.blocks.emplace_back(std::move(table));
  if (!bars.names.empty()) section.blocks.emplace_back(std::move(bars));
  if (!with_page) return section;
  if (auto chart = SpreadChart(std::span(sorted).first(std::min(kNodesCharted, sorted.size()))); !chart.lines.empty())
    section.blocks.emplace_back(std::move(chart));
  return section;
}

report::Section ExcessSection(const std::vector<NodeAssessment>& nodes) {
  std::vector<std::pair<const NodeAssessment*, const GpuAssessment*>> gpus;
  for (const NodeAssessment& node : nodes) {
    for (const GpuAssessment& gpu : node.gpus) {
      if (gpu.excess_c) gpus.emplace_back(&node, &gpu);
    }
  }
  std::ranges::stable_sort(gpus, std::greater(),
                           [](const auto& entry) { return std::pair(entry.second->loaded, *entry.second->excess_c); });
  gpus.resize(std::min(gpus.size(), kGpusListed));
  report::Table table{
      .columns = {{"Host"}, {"GPU"}, {"°C"}, {"W", 0}, {"Slot factor", 2}, {"Excess °C"}, {"95%"}, {"Note"}},
      .terminal_rows = 8};
  for (const auto& [node, gpu] : gpus) {
    const auto& interval = gpu->excess_interval_c;
    table.rows.push_back({node->host->host, gpu->device->identity.Label(), gpu->temp_c, gpu->power_w, gpu->slot_factor,
                          gpu->excess_c,
                          interval ? Value(fmt::format("{:.1f} to {:.1f}", interval->low, interval->high)) : Value(),
                          report::TextOrNull(gpu->cooling == Rating::kHot ? "hot"
                                             : gpu->loaded                ? ""
                                                                          : "not loaded")});
  }
  report::Section section{.id = "excess", .title = "GPUs, highest excess first"};
  if (!gpus.empty()) section.blocks.emplace_back(std::move(table));
  return section;
}

}  // namespace gputriage::views
