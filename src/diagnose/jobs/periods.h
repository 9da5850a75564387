#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "faults/records.h"
#include "telemetry/digest.h"

namespace gputriage::diagnose {

struct TimeRange {
  TimeNs from = 0;
  TimeNs until = 0;

  double DurationS() const { return ToSeconds(until - from); }
  bool Touches(const TimeRange& other) const { return from <= other.until && other.from <= until; }
};

// Nothing for a job that never started, or whose length is unknown.
std::optional<TimeRange> PeriodOfRun(const faults::Job& job);

// The time that each span stands for, back to the reading before it. Empty where the track has no dates.
std::vector<TimeRange> SpanPeriods(const telemetry::Track& track);

// Calls visit(span, shared_s) for each of `spans` that shares time with `period`.
template <typename Visit>
void ForEachOverlap(const std::vector<TimeRange>& spans, const TimeRange& period, Visit visit) {
  auto span = std::ranges::upper_bound(spans, period.from, std::less(), &TimeRange::until);
  for (; span != spans.end() && span->from < period.until; ++span) {
    const TimeRange shared = {std::max(span->from, period.from), std::min(span->until, period.until)};
    if (shared.until > shared.from) visit(static_cast<std::size_t>(span - spans.begin()), shared.DurationS());
  }
}

}  // namespace gputriage::diagnose
