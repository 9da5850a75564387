#pragma once

#include <algorithm>
#include <compare>
#include <span>
#include <vector>

#include "base/time.h"

namespace gputriage {

// From `from` up to `until`.
struct Interval {
  TimeNs from = 0;
  TimeNs until = 0;

  friend auto operator<=>(const Interval&, const Interval&) = default;  // NOLINT(modernize-use-nullptr): a false alarm

  bool Empty() const { return until <= from; }
  double DurationS() const { return Empty() ? 0 : ToSeconds(until - from); }
  double Hours() const { return DurationS() / kSecondsPerHour; }
  bool Contains(TimeNs time) const { return from <= time && time < until; }
  bool Touches(const Interval& other) const { return from <= other.until && other.from <= until; }
  Interval Within(const Interval& other) const { return {std::max(from, other.from), std::min(until, other.until)}; }
  Interval Spanning(const Interval& other) const { return {std::min(from, other.from), std::max(until, other.until)}; }
  Interval Widened(TimeNs by_ns) const { return {from - by_ns, until + by_ns}; }
};

// In order, with those that overlap or lie within `bridged_ns` of each other joined.
std::vector<Interval> Unite(std::vector<Interval> intervals, TimeNs bridged_ns = 0);

}  // namespace gputriage
