#include <algorithm>

#include "base/text.h"
#include "report/html/blocks.h"
#include "report/html/page_data.h"
#include "report/html/thinning.h"

namespace gputriage::report::html {
namespace {

constexpr std::size_t kBytesPerPoint = 6;  // a mean, a low and a high
constexpr std::size_t kBytesPerLine = 60;
constexpr std::size_t kLeastPoints = 24;
constexpr std::size_t kMostPoints = 4000;
constexpr std::size_t kMostLines = 32;

bool HasMorePlacesThan(const LineChart& chart, std::size_t most) {
  std::vector<double> places;
  for (const Line& line : chart.lines) {
    if (line.x.size() > most) return true;
    std::copy_if(line.x.begin(), line.x.end(), std::back_inserter(places), [](double x) { return std::isfinite(x); });
    std::sort(places.begin(), places.end());
    places.erase(std::unique(places.begin(), places.end()), places.end());
    if (places.size() > most) return true;
  }
  return false;
}

std::string PackFloats(const std::vector<float>& values, int exponent) {
  return PackNumbers(std::vector<double>(values.begin(), values.end()), exponent);
}

// Leaves out "x" where it is `previous_x`, and the band where it says nothing.
Object EncodeLine(const Line& line, const std::string& name, int x_exponent, std::string& previous_x) {
  Extent range;
  for (const auto* values : {&line.y, &line.low, &line.high}) {
    for (const float value : *values) range.Add(value);
  }
  // A hundred steps are enough to draw, but a clock of 345 MHz must not read as 350.
  const int whole_units = std::max(0, RoundingExponent(range.low, range.high, 1e4));
  const int exponent = std::min(RoundingExponent(range.low, range.high, 100), whole_units);
  const std::string x = PackNumbers(line.x, x_exponent);
  const std::string y = PackFloats(line.y, exponent);
  Object encoded = {{"name", Label(name)}, {"y", y}};
  if (x != previous_x) encoded.push_back({"x", x});
  previous_x = x;
  for (const auto& [key, values] : {std::pair("low", &line.low), std::pair("high", &line.high)}) {
    const std::string edge = values->size() == line.y.size() ? PackFloats(*values, exponent) : y;
    if (edge != y) encoded.push_back({key, edge});
  }
  return encoded;
}

std::size_t PointsEach(std::size_t lines, std::size_t bytes) {
  const std::size_t each = bytes / std::max<std::size_t>(lines, 1);
  return (each - std::min(each, kBytesPerLine)) / kBytesPerPoint;
}

}  // namespace

Object Encode(const LineChart& chart, std::size_t bytes) {
  const std::span<const Line> lines = chart.lines;
  Extent x;
  std::size_t longest = 0;
  for (const Line& line : lines) {
    for (const double place : line.x) x.Add(place);
    longest = std::max(longest, line.x.size());
  }
  // Lines that have no room of their own share one band, so that a peak in any of them still shows.
  std::size_t separate = lines.size() <= kMostLines ? lines.size() : kMostLines - 1;
  if (separate > 1 && PointsEach(separate, bytes) < std::min(kLeastPoints, longest)) separate = 0;
  const std::size_t merged = lines.size() - separate;
  const std::size_t points = std::clamp(PointsEach(separate + (merged > 0 ? 1 : 0), bytes), kLeastPoints, kMostPoints);
  const bool thinned = merged > 0 || HasMorePlacesThan(chart, points);
  const Grid grid = GridOver(x, points);
  const int x_exponent = RoundingExponent(x.low, x.high, 1e6);

  Array encoded;
  std::string previous_x;
  for (const Line& line : lines.first(separate)) {
    encoded.emplace_back(EncodeLine(thinned ? Thin({&line, 1}, grid) : line, line.name, x_exponent, previous_x));
  }
  if (merged > 0) {
    const std::string name = Count(merged, separate > 0 ? "other line" : "line") + " merged";
    encoded.emplace_back(EncodeLine(Thin(lines.subspan(separate), grid), name, x_exponent, previous_x));
  }
  const auto encode_mark = [&](std::size_t i) { return Array{chart.marks[i].x, Label(chart.marks[i].label)}; };
  Array marks = TakeWhatFits(chart.marks.size(), bytes / 8, encode_mark, 4);
  const std::size_t lost_marks = chart.marks.size() - marks.size();

  Object block = {{"kind", "lines"},         {"title", Label(chart.title)},    {"yTitle", Label(chart.y_title)},
                  {"time", chart.x_is_time}, {"xTitle", Label(chart.x_title)}, {"lines", std::move(encoded)}};
  if (!marks.empty()) block.push_back({"marks", std::move(marks)});
  if (thinned) block.push_back({"step", grid.width});
  if (lost_marks > 0) block.push_back({"note", Count(lost_marks, "more mark") + " did not fit on this page."});
  return block;
}

}  // namespace gputriage::report::html
