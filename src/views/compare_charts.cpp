#include "views/compare_charts.h"

#include <cmath>

namespace gputriage::views {
namespace {

using telemetry::Bucket;
using telemetry::Comparison;
using telemetry::Pair;
using telemetry::Quantity;

report::EstimateChart ByWorkload(const Comparison& comparison, std::string_view key, std::string title,
                                 std::string unit) {
  report::EstimateChart chart{.title = std::move(title), .unit = std::move(unit), .reference = 0};
  const auto add = [&](const std::string& name, const telemetry::Estimates& estimates) {
    const auto& [value, interval] = EstimateOf(estimates, key);
    if (value) chart.rows.push_back({name, value, interval ? interval->low : value, interval ? interval->high : value});
  };
  for (const Pair& pair : comparison.pairs) add(pair.name, pair.estimates);
  if (chart.rows.size() > 1) add("mean", comparison.mean);
  return chart;
}

report::BarChart SideBySide(const Comparison& comparison, report::BarChart chart, const std::vector<Quantity>& parts) {
  for (const Pair& pair : comparison.pairs) {
    if (!pair.baseline[parts[0]] || !pair.other[parts[0]]) continue;
    for (const auto& [name, side] :
         {std::pair(&comparison.baseline_name, &pair.baseline), {&comparison.other_name, &pair.other}}) {
      chart.names.push_back(comparison.pairs.size() > 1 ? pair.name + ": " + *name : *name);
      for (std::size_t i = 0; i < parts.size(); ++i) chart.series[i].values.push_back((*side)[parts[i]].value_or(0));
    }
  }
  return chart;
}

// The mean of a track's devices, with their range.
report::Line MeanLine(const std::string& name, const telemetry::Track& track, float Bucket::*reading) {
  report::Line line{.name = name};
  for (std::size_t i = 0; i < track.spans.size() && track.clock != telemetry::Clock::kNone; ++i) {
    float sum = 0;
    float count = 0;
    float low = NAN;
    float high = NAN;
    for (const telemetry::DeviceDigest& device : track.devices) {
      const float value = device.buckets[i].*reading;
      if (std::isnan(value)) continue;
      sum += value;
      ++count;
      low = std::fmin(low, value);
      high = std::fmax(high, value);
    }
    if (count == 0) continue;
    line.x.push_back(ToSeconds(track.spans[i].first_time - track.rounds.first_time) / 60);
    line.y.push_back(sum / count);
    line.low.push_back(low);
    line.high.push_back(high);
  }
  return line;
}

report::Section Overlay(const Comparison& comparison, const Pair& pair, const telemetry::RunTable& table) {
  report::Section section{.id = "pair:" + pair.name, .title = pair.name, .page_only = true, .group = "Over time"};
  const auto add = [&](std::string title, std::string unit, telemetry::Track telemetry::HostDigest::*track,
                       float Bucket::*reading) {
    report::LineChart chart{.title = std::move(title), .y_title = std::move(unit), .x_title = "Minutes from the start"};
    for (const auto& [name, side] :
         {std::pair(&comparison.baseline_name, &pair.baseline), {&comparison.other_name, &pair.other}}) {
      // The first repeat's first host stands for the side.
      const auto run = side->rows.front()->run;
      if (!run || table.runs[*run].hosts.empty()) continue;
      if (auto line = MeanLine(*name, table.runs[*run].hosts.front().*track, reading); line.x.size() > 1)
        chart.lines.push_back(std::move(line));
    }
    if (!chart.lines.empty()) section.blocks.emplace_back(std::move(chart));
  };
  add("Node power", "W", &telemetry::HostDigest::node, &Bucket::power_w);
  add("Power per GPU", "W", &telemetry::HostDigest::gpus, &Bucket::power_w);
  add("GPU temperature", "°C", &telemetry::HostDigest::gpus, &Bucket::temp_c);
  add("SM clock", "MHz", &telemetry::HostDigest::gpus, &Bucket::sm_clock_mhz);
  return section;
}

}  // namespace

std::vector<report::Section> CompareCharts(const Comparison& comparison, const telemetry::RunTable& table) {
  std::vector<report::Section> sections = {{.id = "charts", .title = "Saving by workload", .page_only = true}};
  for (auto chart : {ByWorkload(comparison, "node_power_reduction_w", "Node power saved", "W"),
                     ByWorkload(comparison, "node_energy_reduction_pct", "Node energy saved", "%"),
                     ByWorkload(comparison, "flops_gain_pct", "Throughput gained", "%")}) {
    if (!chart.rows.empty()) sections[0].blocks.emplace_back(std::move(chart));
  }
  for (auto chart :
       {SideBySide(comparison,
                   {.title = "Where the power goes", .unit = "W", .series = {{"GPUs"}, {"fans and the rest"}}},
                   {Quantity::kGpuPowerW, Quantity::kNonGpuPowerW}),
        SideBySide(comparison, {.title = "Throughput per GPU", .unit = "TFLOP/s", .series = {{"throughput"}}},
                   {Quantity::kTflopsPerGpu})}) {
    if (!chart.names.empty()) sections[0].blocks.emplace_back(std::move(chart));
  }
  for (const Pair& pair : comparison.pairs) sections.push_back(Overlay(comparison, pair, table));
  std::erase_if(sections, [](const report::Section& section) { return section.blocks.empty(); });
  return sections;
}

}  // namespace gputriage::views
