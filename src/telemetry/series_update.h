#pragma once

#include <algorithm>
#include <bit>

#include "telemetry/series.h"

namespace gputriage::telemetry {

enum class SeriesKind { kGauge, kCounter };

// The time between two readings.
struct Step {
  TimeNs length_ns = 0;
  double length_s = 0;
  std::int32_t size_class = 0;

  Step() = default;
  explicit Step(TimeNs interval_ns)
      : length_ns(interval_ns),
        length_s(ToSeconds(interval_ns)),
        size_class(static_cast<std::int32_t>(std::bit_width(static_cast<std::uint64_t>(interval_ns / 1'000'000))) - 1) {
  }
};

// Adds the class, in order, if it is new.
IntervalTotals& InsertClass(Series& series, std::int32_t size_class);

inline IntervalTotals& TotalsOfClass(Series& series, std::int32_t size_class) {
  for (auto& totals : series.intervals) {
    if (totals.size_class == size_class) return totals;
  }
  return InsertClass(series, size_class);
}

// Accounts for the interval from the series' last reading to `value`.
inline void AddInterval(Series& series, SeriesKind kind, const Step& step, double value) {
  const bool is_counter = kind == SeriesKind::kCounter;
  if (is_counter && value < series.last_value) {
    // What the counter did before its reset is unknown, so the interval stays uncovered.
    ++series.resets;
    return;
  }
  IntervalTotals& totals = TotalsOfClass(series, step.size_class);
  ++totals.count;
  if (totals.steady < kSteadyIntervals && series.last_class == step.size_class) ++totals.steady;
  series.last_class = step.size_class;
  totals.duration_s += step.length_s;
  totals.integral += is_counter ? value - series.last_value : 0.5 * (value + series.last_value) * step.length_s;
}

// `time` is not before the last reading. `step` caches the last interval, which a sample's metrics nearly always share.
inline void AddReading(Series& series, SeriesKind kind, TimeNs time, double value, Step& step) {
  if (series.count++ == 0) {
    series.first_time = time;
    series.first_value = value;
  } else if (time > series.last_time) {
    if (time - series.last_time != step.length_ns) step = Step(time - series.last_time);
    AddInterval(series, kind, step, value);
  }
  series.sum += value;
  series.min = std::min(series.min, value);
  series.max = std::max(series.max, value);
  series.last_time = time;
  series.last_value = value;
}

// Adds a series that starts after this one ends. `timed` is false where the times only number the rounds.
void AppendSeries(Series& series, SeriesKind kind, const Series& later, bool timed);

}  // namespace gputriage::telemetry
