#include "telemetry/series_update.h"

namespace gputriage::telemetry {

IntervalTotals& InsertClass(Series& series, std::int32_t size_class) {
  const auto next = std::find_if(series.intervals.begin(), series.intervals.end(),
                                 [&](const IntervalTotals& totals) { return totals.size_class > size_class; });
  return *series.intervals.insert(next, IntervalTotals{.size_class = size_class});
}

void AppendSeries(Series& series, SeriesKind kind, const Series& later, bool timed) {
  if (later.Empty()) return;
  if (series.Empty()) {
    series = later;
    return;
  }
  if (timed && later.first_time > series.last_time) {
    AddInterval(series, kind, Step(later.first_time - series.last_time), later.first_value);
  }
  for (const IntervalTotals& added : later.intervals) {
    IntervalTotals& totals = TotalsOfClass(series, added.size_class);
    totals.steady = std::min(kSteadyIntervals, totals.steady + added.steady);
    totals.count += added.count;
    totals.duration_s += added.duration_s;
    totals.integral += added.integral;
  }
  series.count += later.count;
  series.sum += later.sum;
  series.min = std::min(series.min, later.min);
  series.max = std::max(series.max, later.max);
  series.last_time = later.last_time;
  series.last_value = later.last_value;
  if (!later.intervals.empty()) series.last_class = later.last_class;
  series.resets += later.resets;
}

}  // namespace gputriage::telemetry
