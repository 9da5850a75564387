#pragma once

#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "report/view.h"

namespace gputriage::report::html {

// The ends of the finite values that it was shown.
struct Extent {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  void Add(double value) {
    if (!std::isfinite(value)) return;
    if (value < low) low = value;
    if (value > high) high = value;
  }
  bool Empty() const { return low > high; }
};

// Equal intervals along x. The lines of a chart share them, so that they can be read off at the same places.
struct Grid {
  double start = 0;
  double width = 1;
  std::size_t count = 1;
};

// About `count` intervals of a round width that cover `x`.
Grid GridOver(const Extent& x, std::size_t count);

// One line with a point for each interval: the mean, lowest and highest of all that `lines` hold there. Breaks that
// span an interval are kept.
Line Thin(std::span<const Line> lines, const Grid& grid);

}  // namespace gputriage::report::html
