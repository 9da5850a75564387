#include "views/fleet_sections.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <numeric>
#include <utility>

#include "base/parallel.h"
#include "report/wording.h"
#include "views/summary_tables.h"
#include "views/telemetry_charts.h"

namespace gputriage::views {
namespace {

using report::Section;
using telemetry::GpuFigures;
using telemetry::HostDigest;
using telemetry::HostSummary;
using telemetry::RunSummary;

// A page holds only so much, so charts that it would drop are never built. The first hosts get a line for each GPU,
// and the rest share a number of points.
constexpr std::size_t kDetailedHosts = 32;
constexpr std::size_t kMostLinesInChart = 16;
constexpr std::size_t kSharedPoints = 50'000;
constexpr std::size_t kFewestPoints = 24;
constexpr std::size_t kMostPoints = 600;
constexpr std::size_t kMostSlots = 72;
constexpr std::size_t kMostMarks = 12;

std::string Labelled(const std::string& text, const std::string& label) {
  return label.empty() ? text : fmt::format("{} ({})", text, label);
}

std::string HostId(const std::string& host, const std::string& label) { return Labelled("host:" + host, label); }

std::size_t SlotOf(const HostSummary& host, std::size_t position) {
  return static_cast<std::size_t>(host.gpus[position].identity.index.value_or(static_cast<int>(position)));
}

void AddSlotMap(Section& section, const RunSummary& run, const std::string& label, report::HeatMap map,
                std::optional<double> GpuFigures::*figure) {
  std::size_t slots = 0;
  for (const HostSummary& host : run.hosts) {
    for (std::size_t i = 0; i < host.gpus.size(); ++i) {
      if (host.gpus[i].figures.*figure && SlotOf(host, i) < kMostSlots) slots = std::max(slots, SlotOf(host, i) + 1);
    }
  }
  if (slots == 0) return;
  for (std::size_t slot = 0; slot < slots; ++slot) map.column_names.push_back(fmt::format("GPU {}", slot));
  for (const HostSummary& host : run.hosts) {
    const std::size_t row_start = map.cells.size();
    map.row_names.push_back(host.host);
    map.row_links.push_back(HostId(host.host, label));
    map.cells.resize(row_start + slots, std::nan(""));
    for (std::size_t i = 0; i < host.gpus.size(); ++i) {
      const std::optional<double>& value = host.gpus[i].figures.*figure;
      if (!value || SlotOf(host, i) >= slots) continue;
      double& cell = map.cells[row_start + SlotOf(host, i)];
      cell = std::fmax(cell, *value);  // a slot holds two GPUs if one was replaced
    }
  }
  section.blocks.emplace_back(std::move(map));
}

Section PageSection(std::string id, std::string title) {
  Section section;
  section.id = std::move(id);
  section.title = std::move(title);
  section.page_only = true;
  return section;
}

Section SlotSection(const RunSummary& run, const std::string& label) {
  Section section = PageSection(Labelled("slots", label), Labelled("Nodes and slots", label));
  report::HeatMap map;
  map.title = "Mean temperature";
  map.unit = "°C";
  AddSlotMap(section, run, label, map, &GpuFigures::mean_temp_c);
  map.title = "Mean power";
  map.unit = "W";
  map.decimals = 0;
  AddSlotMap(section, run, label, map, &GpuFigures::mean_power_w);
  return section;
}

using FindingsByHost = std::map<std::string, std::vector<const Finding*>>;

// Hosts with findings come first, in the findings' order, and then the hottest.
std::vector<std::size_t> HostOrder(const RunSummary& run, const FindingsByHost& findings) {
  std::vector<std::size_t> order(run.hosts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return run.hosts[i].figures.max_temp_c; });
  const auto without = std::stable_partition(order.begin(), order.end(),
                                             [&](std::size_t i) { return findings.contains(run.hosts[i].host); });
  std::ranges::stable_sort(order.begin(), without, std::less(),
                           [&](std::size_t i) { return findings.at(run.hosts[i].host).front(); });
  return order;
}

std::vector<report::ChartMark> MarksOf(const FindingsByHost& findings, const std::string& host) {
  std::vector<report::ChartMark> marks;
  const auto found = findings.find(host);
  if (found == findings.end()) return marks;
  for (const Finding* finding : found->second) {
    if (finding->first_seen && marks.size() < kMostMarks)
      marks.push_back({ToSeconds(*finding->first_seen), report::WordsOf(*finding).message});
  }
  return marks;
}

void AddCharts(Section& section, std::vector<report::LineChart> charts, const std::vector<report::ChartMark>& marks) {
  for (report::LineChart& chart : charts) {
    if (chart.x_is_time) chart.marks = marks;
    section.blocks.emplace_back(std::move(chart));
  }
}

std::vector<report::LineChart> HostCharts(const HostDigest& host, std::size_t rank, std::size_t host_count) {
  if (rank >= kDetailedHosts)
    return ChartsOfAll({&host, 1}, std::clamp(kSharedPoints / host_count, kFewestPoints, kMostPoints));
  return host.gpus.devices.size() <= kMostLinesInChart ? ChartsByGpu(host) : ChartsOfAll({&host, 1}, kMostPoints);
}

}  // namespace

std::vector<Section> WholeFleetSections(const telemetry::Fleet& fleet, const RunSummary& summary,
                                        const std::string& label) {
  std::vector<Section> sections;
  sections.push_back(SlotSection(summary, label));
  if (fleet.size() > 1) {
    sections.push_back(PageSection(Labelled("fleet", label), Labelled("The fleet over time", label)));
    AddCharts(sections.back(), ChartsOfAll(fleet, kMostPoints), {});
  }
  std::erase_if(sections, [](const Section& section) { return section.blocks.empty(); });
  return sections;
}

std::vector<Section> HostSections(const telemetry::Fleet& fleet, const RunSummary& summary,
                                  const std::vector<Finding>& findings, const std::string& label,
                                  const std::function<bool(std::size_t)>& is_wanted) {
  FindingsByHost by_host;
  for (const Finding& finding : findings) {
    for (const std::string& host : report::HostsOf(finding)) by_host[host].push_back(&finding);
  }
  std::vector<std::size_t> order = HostOrder(summary, by_host);
  if (is_wanted) std::erase_if(order, std::not_fn(is_wanted));
  std::vector<Section> sections(order.size());
  ParallelFor(order.size(), [&](std::size_t rank) {
    const HostDigest& host = fleet[order[rank]];
    Section& section = sections[rank];
    section = PageSection(HostId(host.host, label), Labelled(host.host, label));
    section.group = "Nodes";
    AddCharts(section, HostCharts(host, rank, order.size()), MarksOf(by_host, host.host));
    if (!host.gpus.Empty()) section.blocks.emplace_back(GpuTable(summary.hosts[order[rank]]));
  });
  return sections;
}

std::vector<Section> FleetSections(const telemetry::Fleet& fleet, const RunSummary& summary,
                                   const std::vector<Finding>& findings, const std::string& label) {
  std::vector<Section> sections = WholeFleetSections(fleet, summary, label);
  std::ranges::move(HostSections(fleet, summary, findings, label), std::back_inserter(sections));
  return sections;
}

}  // namespace gputriage::views
