#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "model/finding.h"
#include "model/records.h"
#include "telemetry/digest.h"

namespace gputriage::diagnose {

struct Period {
  TimeNs from = 0;
  TimeNs until = 0;

  double DurationS() const { return ToSeconds(until - from); }
  double Hours() const { return std::max(0.0, DurationS() / kSecondsPerHour); }
  Period Within(const Period& other) const { return {std::max(from, other.from), std::min(until, other.until)}; }
  bool Touches(const Period& other) const { return from <= other.until && other.from <= until; }
};

std::optional<Period> PeriodOf(const Finding& finding);
// Nothing for a job that never started, or whose length is unknown.
std::optional<Period> PeriodOf(const Allocation& job);

// The time that each span stands for, back to the reading before it. Empty where the track has no dates.
std::vector<Period> SpanPeriods(const telemetry::Track& track);

// Calls visit(span, shared_s) for each of `spans` that shares time with `period`.
template <typename Visit>
void ForEachOverlap(const std::vector<Period>& spans, const Period& period, Visit visit) {
  auto span = std::ranges::upper_bound(spans, period.from, std::less(), &Period::until);
  for (; span != spans.end() && span->from < period.until; ++span) {
    const Period shared = span->Within(period);
    if (shared.until > shared.from) visit(static_cast<std::size_t>(span - spans.begin()), shared.DurationS());
  }
}

}  // namespace gputriage::diagnose
