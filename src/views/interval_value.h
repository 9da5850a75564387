#pragma once

#include <optional>

#include "report/value.h"
#include "stats/descriptive.h"

namespace gputriage::views {

// For a KEY_ci95.
inline report::Value IntervalValue(const std::optional<stats::Interval>& interval) {
  return interval ? report::Value(report::Array{interval->low, interval->high}) : report::Value();
}

}  // namespace gputriage::views
