#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "base/time.h"

namespace gputriage::telemetry {

// This many like intervals, each following another, are a pace that the logger kept and not a row of gaps.
inline constexpr std::uint32_t kSteadyIntervals = 8;

// The intervals between readings that are from 2^size_class up to 2^(size_class + 1) ms long. Whether an interval is a
// gap depends on the usual interval, which is known only at the end, so totals are kept by class until then.
struct IntervalTotals {
  std::int32_t size_class = 0;
  std::uint32_t steady = 0;  // how many came right after another of this class, up to kSteadyIntervals
  std::uint64_t count = 0;
  double duration_s = 0;
  double integral = 0;  // value x seconds by the trapezoid rule; for a counter, its increase
};

// Exact totals of one metric of one device.
struct Series {
  std::uint64_t count = 0;
  double sum = 0;
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
  TimeNs first_time = 0;
  TimeNs last_time = 0;
  double first_value = 0;
  double last_value = 0;
  std::uint32_t resets = 0;  // of a counter
  std::int32_t last_class = -1;
  std::vector<IntervalTotals> intervals;  // by class; empty when the log has no time

  bool Empty() const { return count == 0; }
  // Weighted by time, gaps left out. The plain mean where there is no time.
  std::optional<double> Mean() const;
  std::optional<double> Min() const;
  std::optional<double> Max() const;

  // Intervals of this length or more are gaps: 8 to 16 times the median interval or the slowest steady pace, at least
  // 16 s and at most 70 min.
  double GapLimitS() const;
  // The median interval or the slowest steady pace; 0 without an interval.
  double PaceS() const;
  // Over the intervals that are not gaps, and over those that are.
  IntervalTotals Covered() const;
  IntervalTotals Gaps() const;
};

// A series for each of `Size` metrics. A device has few of them, so only those take room.
template <std::size_t Size>
class SeriesTable {
 public:
  bool Has(std::size_t i) const { return places_[i] != 0; }
  const Series& operator[](std::size_t i) const { return Has(i) ? held_[places_[i] - 1] : kAbsent; }
  // Makes room for it, which may move the others.
  Series& operator[](std::size_t i) {
    if (!Has(i)) {
      held_.reserve(held_.size() + 1);
      held_.emplace_back();
      places_[i] = static_cast<std::uint8_t>(held_.size());
    }
    return held_[places_[i] - 1];
  }
  const std::vector<Series>& Held() const { return held_; }

 private:
  static inline const Series kAbsent;

  std::array<std::uint8_t, Size> places_{};  // counted from 1
  std::vector<Series> held_;
};

}  // namespace gputriage::telemetry
