#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "model/run_facts.h"

namespace gputriage {

// Zero, or of a size whose squares, products and ratios stay finite. The largest real figure is a run's FLOPs.
inline bool IsRealFigure(double value) { return value == 0 || (std::abs(value) >= 1e-20 && std::abs(value) <= 1e30); }

// Removes the figures that are negative or not real, and returns their names.
std::vector<std::string> DropUnrealFigures(RunFacts& facts);

}  // namespace gputriage
