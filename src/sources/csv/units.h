#pragma once

#include <optional>
#include <string_view>

#include "model/metrics.h"

namespace gputriage::sources {

// Takes a reading to the unit that its metric is kept in.
struct Conversion {
  double scale = 1;
  double offset = 0;

  double Apply(double value) const { return value * scale + offset; }
};

// Nothing when `unit` is not a unit of that dimension. Letter case is ignored, so "mw" is always milliwatts.
std::optional<Conversion> FindUnit(std::string_view unit, Dimension dimension);
bool IsUnit(std::string_view word);

}  // namespace gputriage::sources
