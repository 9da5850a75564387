#include "report/html/thinning.h"

#include <algorithm>

namespace gputriage::report::html {
namespace {

struct Interval {
  double sum = 0;
  std::size_t count = 0;
  Extent range;
  bool has_break = false;
};

void Gather(const Line& line, const Grid& grid, std::vector<Interval>& intervals) {
  const auto last = static_cast<double>(grid.count - 1);
  for (std::size_t i = 0; i < std::min(line.x.size(), line.y.size()); ++i) {
    const double position = (line.x[i] - grid.start) / grid.width;
    if (!std::isfinite(position)) continue;
    Interval& interval = intervals[static_cast<std::size_t>(std::clamp(position, 0.0, last))];
    if (!std::isfinite(line.y[i])) {
      interval.has_break = true;
      continue;
    }
    interval.sum += line.y[i];
    ++interval.count;
    interval.range.Add(line.y[i]);
    if (i < line.low.size()) interval.range.Add(line.low[i]);
    if (i < line.high.size()) interval.range.Add(line.high[i]);
  }
}

void AppendPoint(double x, double y, const Extent& range, Line& line) {
  line.x.push_back(x);
  line.y.push_back(static_cast<float>(y));
  line.low.push_back(static_cast<float>(range.Empty() ? y : range.low));
  line.high.push_back(static_cast<float>(range.Empty() ? y : range.high));
}

}  // namespace

Grid GridOver(const Extent& x, std::size_t count) {
  if (x.Empty()) return {};
  const double exact = x.high / static_cast<double>(count) - x.low / static_cast<double>(count);
  if (!std::isnormal(exact)) return {.start = x.low - 0.5};
  const double digit = std::pow(10.0, std::floor(std::log10(exact)) - 1);
  const double width = std::ceil(exact / digit) * digit;
  // Centres fall on multiples of the width, which pack well.
  return {.start = (std::round(x.low / width) - 0.5) * width, .width = width, .count = count + 2};
}

Line Thin(std::span<const Line> lines, const Grid& grid) {
  std::vector<Interval> intervals(grid.count);
  for (const Line& line : lines) Gather(line, grid, intervals);
  Line thinned;
  for (std::size_t i = 0; i < intervals.size(); ++i) {
    const Interval& interval = intervals[i];
    const double centre = grid.start + (static_cast<double>(i) + 0.5) * grid.width;
    const bool drawing = !thinned.y.empty() && !std::isnan(thinned.y.back());
    if (interval.count > 0) {
      AppendPoint(centre, interval.sum / static_cast<double>(interval.count), interval.range, thinned);
    } else if (drawing && (interval.has_break || intervals[i - 1].has_break)) {
      AppendPoint(centre, std::numeric_limits<double>::quiet_NaN(), {}, thinned);
    }
  }
  return thinned;
}

}  // namespace gputriage::report::html
