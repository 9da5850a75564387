#include "views/telemetry_charts.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "stats/descriptive.h"

namespace gputriage::views {
namespace {

using report::Line;
using report::LineChart;
using telemetry::Bucket;
using telemetry::Clock;
using telemetry::HostDigest;
using telemetry::kNoValue;
using telemetry::Span;
using telemetry::Track;

struct Point {
  float mean = kNoValue;
  float low = kNoValue;
  float high = kNoValue;
};

struct Quantity {
  const char* title;
  const char* unit;
  Point (*read)(const Bucket&);
};

// The extreme that matters is the highest temperature and power, and the lowest clock.
constexpr std::array<Quantity, 3> kQuantities = {{
    {"Temperature", "°C",
     [](const Bucket& b) {
       return Point{b.temp_c, b.temp_c, std::fmax(b.temp_c, b.max_temp_c.Get())};
     }},
    {"Power", "W",
     [](const Bucket& b) {
       return Point{b.power_w, b.power_w, std::fmax(b.power_w, b.max_power_w.Get())};
     }},
    {"SM clock", "MHz",
     [](const Bucket& b) {
       return Point{b.sm_clock_mhz, std::fmin(b.sm_clock_mhz, b.min_sm_clock_mhz.Get()), b.sm_clock_mhz};
     }},
}};

LineChart EmptyChart(const Quantity& quantity, Clock clock) {
  LineChart chart;
  chart.title = quantity.title;
  chart.y_title = quantity.unit;
  chart.x_is_time = clock == Clock::kUtc;
  chart.x_title = "Reading";
  if (clock == Clock::kElapsed) chart.x_title = "Seconds from the start";
  if (clock == Clock::kUtc) chart.x_title = "Time (UTC)";
  return chart;
}

double XOf(const Track& track, const Span& span) {
  const TimeNs middle = span.first_time + (span.last_time - span.first_time) / 2;
  return ToSeconds(track.clock == Clock::kUtc ? middle : middle - track.spans.front().first_time);
}

void Append(Line& line, double x, Point point) {
  line.x.push_back(x);
  line.y.push_back(point.mean);
  line.low.push_back(point.low);
  line.high.push_back(point.high);
}

void BreakBefore(Line& line, double x) {
  if (!line.x.empty()) Append(line, (line.x.back() + x) / 2, {});
}

bool IsWorthDrawing(const Line& line) {
  return std::ranges::count_if(line.y, [](float y) { return !std::isnan(y); }) > 1;
}

Line LineOf(const Track& track, const telemetry::DeviceDigest& device, const Quantity& quantity, std::string name) {
  Line line;
  line.name = std::move(name);
  const double gap_s = track.rounds.GapLimitS();
  for (std::size_t i = 0; i < track.spans.size(); ++i) {
    const double x = XOf(track, track.spans[i]);
    if (i > 0 && ToSeconds(track.spans[i].first_time - track.spans[i - 1].last_time) >= gap_s) BreakBefore(line, x);
    Append(line, x, quantity.read(device.buckets[i]));
  }
  return line;
}

// Equal steps of time that several tracks are poured into.
struct Grid {
  std::vector<const Track*> tracks;
  Clock clock = Clock::kNone;
  double from = std::numeric_limits<double>::infinity();
  double until = -std::numeric_limits<double>::infinity();
  std::size_t size = 0;
  double break_s = 0;  // points further apart than this have a gap between them

  double Step() const { return (until - from) / static_cast<double>(size - 1); }
};

// Only logs with the same kind of clock share an axis, so the best kind is taken.
Grid GridOf(std::span<const HostDigest> hosts, std::size_t points) {
  Grid grid;
  for (const HostDigest& host : hosts) grid.clock = std::max(grid.clock, host.gpus.clock);
  for (const HostDigest& host : hosts) {
    const Track& track = host.gpus;
    if (track.clock != grid.clock || track.spans.empty()) continue;
    grid.tracks.push_back(&track);
    grid.from = std::min(grid.from, XOf(track, track.spans.front()));
    grid.until = std::max(grid.until, XOf(track, track.spans.back()));
    grid.size = std::max(grid.size, std::min(points, track.spans.size()));
    grid.break_s = std::max(grid.break_s, track.rounds.GapLimitS() + std::ldexp(1e-9, track.span_shift));
  }
  return grid;
}

struct Cell {
  double sum = 0;
  double weight = 0;
  Point point;
};

// The stretch that a span stands for, in cells: halfway to each neighbour, or half a cell where a gap or the end is.
std::pair<double, double> Reach(const Grid& grid, const Track& track, std::size_t i) {
  const auto at = [&](std::size_t span) { return (XOf(track, track.spans[span]) - grid.from) / grid.Step() + 0.5; };
  const auto follows = [&](std::size_t span) {
    return span > 0 && span < track.spans.size() &&
           ToSeconds(track.spans[span].first_time - track.spans[span - 1].last_time) < track.rounds.GapLimitS();
  };
  return {follows(i) ? (at(i - 1) + at(i)) / 2 : at(i) - 0.5, follows(i + 1) ? (at(i) + at(i + 1)) / 2 : at(i) + 0.5};
}

// Weighted by time: otherwise hosts that are sampled less often drop out of some cells, and the mean zigzags.
void Pour(const Grid& grid, const Track& track, const Quantity& quantity, std::vector<Cell>& cells) {
  constexpr double kRoundingError = 1e-9;
  for (std::size_t i = 0; i < track.spans.size(); ++i) {
    const auto [from, until] = Reach(grid, track, i);
    const std::size_t end = std::min(cells.size(), static_cast<std::size_t>(std::ceil(until)));
    for (auto k = static_cast<std::size_t>(std::max(from, 0.0)); k < end; ++k) {
      const double share = std::min(until, static_cast<double>(k + 1)) - std::max(from, static_cast<double>(k));
      if (share < kRoundingError) continue;
      Cell& cell = cells[k];
      for (const telemetry::DeviceDigest& gpu : track.devices) {
        const Point point = quantity.read(gpu.buckets[i]);
        if (std::isnan(point.mean)) continue;
        cell.sum += static_cast<double>(point.mean) * share;
        cell.weight += share;
        cell.point.low = std::fmin(cell.point.low, point.low);
        cell.point.high = std::fmax(cell.point.high, point.high);
      }
    }
  }
}

Line LineOfAll(const Grid& grid, const Quantity& quantity) {
  std::vector<Cell> cells(grid.size);
  for (const Track* track : grid.tracks) Pour(grid, *track, quantity, cells);
  Line line;
  line.name = "Mean and range of the GPUs";
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].weight == 0) continue;
    const double x = grid.from + static_cast<double>(i) * grid.Step();
    if (!line.x.empty() && x - line.x.back() > grid.break_s + grid.Step()) BreakBefore(line, x);
    cells[i].point.mean = static_cast<float>(cells[i].sum / cells[i].weight);
    Append(line, x, cells[i].point);
  }
  return line;
}

telemetry::DeviceDigest MedianOfOthers(const Track& track, const telemetry::DeviceDigest& gpu) {
  telemetry::DeviceDigest median{.buckets = std::vector<Bucket>(track.spans.size())};
  std::vector<double> values;
  for (std::size_t i = 0; i < track.spans.size(); ++i) {
    for (const auto field : {&Bucket::temp_c, &Bucket::power_w, &Bucket::sm_clock_mhz}) {
      values.clear();
      for (const telemetry::DeviceDigest& other : track.devices) {
        if (&other != &gpu && !std::isnan(other.buckets[i].*field)) values.push_back(other.buckets[i].*field);
      }
      if (!values.empty()) median.buckets[i].*field = static_cast<float>(stats::HighMedian(values));
    }
  }
  return median;
}

}  // namespace

std::vector<LineChart> ChartsAgainstNode(const Track& track, const telemetry::DeviceDigest& gpu) {
  const telemetry::DeviceDigest others = MedianOfOthers(track, gpu);
  std::vector<LineChart> charts;
  for (const Quantity& quantity : kQuantities) {
    LineChart chart = EmptyChart(quantity, track.clock);
    chart.lines = {LineOf(track, gpu, quantity, gpu.identity.Label()),
                   LineOf(track, others, quantity, "Median of the node's others")};
    if (!IsWorthDrawing(chart.lines.back())) chart.lines.pop_back();
    if (IsWorthDrawing(chart.lines.front())) charts.push_back(std::move(chart));
  }
  return charts;
}

std::vector<LineChart> ChartsByGpu(const HostDigest& host) {
  std::vector<LineChart> charts;
  for (const Quantity& quantity : kQuantities) {
    LineChart chart = EmptyChart(quantity, host.gpus.clock);
    for (const telemetry::DeviceDigest& gpu : host.gpus.devices) {
      Line line = LineOf(host.gpus, gpu, quantity, gpu.identity.Label());
      if (IsWorthDrawing(line)) chart.lines.push_back(std::move(line));
    }
    if (!chart.lines.empty()) charts.push_back(std::move(chart));
  }
  if (!host.node.Empty()) {
    LineChart chart = EmptyChart(kQuantities[1], host.node.clock);
    chart.title = "Node power";
    chart.lines.push_back(LineOf(host.node, host.node.devices.front(), kQuantities[1], "Node"));
    if (IsWorthDrawing(chart.lines.front())) charts.push_back(std::move(chart));
  }
  return charts;
}

std::vector<LineChart> ChartsOfAll(std::span<const HostDigest> hosts, std::size_t points) {
  const Grid grid = GridOf(hosts, points);
  std::vector<LineChart> charts;
  if (grid.size < 2 || grid.until <= grid.from) return charts;
  for (const Quantity& quantity : kQuantities) {
    LineChart chart = EmptyChart(quantity, grid.clock);
    chart.lines.push_back(LineOfAll(grid, quantity));
    if (IsWorthDrawing(chart.lines.front())) charts.push_back(std::move(chart));
  }
  return charts;
}

LineChart ChartAgainstModel(const Track& track, const telemetry::DeviceDigest& gpu, std::span<const double> model_c) {
  telemetry::DeviceDigest modelled{.buckets = std::vector<Bucket>(model_c.size())};
  for (std::size_t i = 0; i < model_c.size(); ++i) {
    if (!std::isnan(gpu.buckets[i].power_w)) modelled.buckets[i].temp_c = static_cast<float>(model_c[i]);
  }
  LineChart chart = EmptyChart(kQuantities[0], track.clock);
  chart.lines = {LineOf(track, gpu, kQuantities[0], "Measured"), LineOf(track, modelled, kQuantities[0], "Model")};
  for (Line& line : chart.lines) line.low = line.high = {};
  return chart;
}

}  // namespace gputriage::views
