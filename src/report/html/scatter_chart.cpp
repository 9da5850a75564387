#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "report/html/blocks.h"
#include "report/html/page_data.h"
#include "report/html/thinning.h"

namespace gputriage::report::html {
namespace {

constexpr std::size_t kBytesPerPoint = 10;
constexpr std::size_t kLeastPoints = 24;
constexpr std::size_t kMostPoints = 8000;  // each is an element of the page
constexpr std::size_t kMostSeries = 32;

struct Sample {
  std::vector<double> x, y;
  Extent x_range, y_range;

  void Add(double at_x, double at_y) {
    x.push_back(at_x);
    y.push_back(at_y);
    x_range.Add(at_x);
    y_range.Add(at_y);
  }
};

std::size_t CellOf(double value, const Extent& range, std::size_t side) {
  if (range.high <= range.low) return 0;
  const double share = (value - range.low) / (range.high - range.low);
  return std::min(side - 1, static_cast<std::size_t>(share * static_cast<double>(side)));
}

// Unlike a random sample, this keeps every point that stands apart.
Sample OnePerCell(const Sample& all, std::size_t side) {
  std::vector<bool> taken(side * side);
  Sample kept;
  for (std::size_t i = 0; i < all.x.size(); ++i) {
    if (!std::isfinite(all.x[i]) || !std::isfinite(all.y[i])) continue;
    const std::size_t cell = CellOf(all.x[i], all.x_range, side) * side + CellOf(all.y[i], all.y_range, side);
    if (!taken[cell]) kept.Add(all.x[i], all.y[i]);
    taken[cell] = true;
  }
  return kept;
}

Sample AtMost(const Points& points, std::size_t most) {
  Sample all;
  for (std::size_t i = 0; i < std::min(points.x.size(), points.y.size()); ++i) all.Add(points.x[i], points.y[i]);
  if (all.x.size() <= most) return all;
  for (std::size_t side = 1024;; side /= 2) {
    Sample kept = OnePerCell(all, side);
    if (kept.x.size() <= most) return kept;
  }
}

std::string Pack(const std::vector<double>& values, const Extent& range) {
  return PackNumbers(values, RoundingExponent(range.low, range.high, 1e4));
}

}  // namespace

Object Encode(const ScatterChart& chart, std::size_t bytes) {
  const auto encode_name = [&](std::size_t i) { return Label(chart.x_names[i]); };
  Array names = TakeWhatFits(chart.x_names.size(), bytes / 3, encode_name, kLeastPoints);
  bytes -= std::min(bytes, PageJson(names).size());
  std::vector<std::string> notes;
  if (names.size() < chart.x_names.size()) notes.emplace_back("Not every name along the x axis fits on this page.");

  const std::size_t count = std::min(chart.series.size(), kMostSeries);
  if (count < chart.series.size()) {
    notes.push_back(fmt::format("Only the first {} of {} series fit on this page.", count, chart.series.size()));
  }
  const std::size_t points_each = std::min(bytes / kBytesPerPoint, kMostPoints) / std::max<std::size_t>(count, 1);
  Array series;
  std::size_t left_out = 0;
  for (const Points& points : std::span(chart.series).first(count)) {
    const Sample kept = AtMost(points, std::max(points_each, kLeastPoints));
    left_out += std::min(points.x.size(), points.y.size()) - kept.x.size();
    series.emplace_back(Object{{"name", Label(points.name)},
                               {"x", Pack(kept.x, kept.x_range)},
                               {"y", Pack(kept.y, kept.y_range)},
                               {"joined", points.joined},
                               {"colour", points.colour}});
  }
  if (left_out > 0) {
    notes.push_back(fmt::format("This leaves out {} close to those shown, so it understates how dense the crowds are.",
                                Count(left_out, "point")));
  }
  return {{"kind", "scatter"},
          {"title", Label(chart.title)},
          {"xTitle", Label(chart.x_title)},
          {"yTitle", Label(chart.y_title)},
          {"xNames", std::move(names)},
          {"series", std::move(series)},
          {"note", Join(notes, " ")}};
}

}  // namespace gputriage::report::html
