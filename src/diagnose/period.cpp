#include "diagnose/period.h"

namespace gputriage::diagnose {

std::optional<Period> PeriodOf(const Finding& finding) {
  return finding.first_seen && finding.last_seen ? std::optional(Period{*finding.first_seen, *finding.last_seen})
                                                 : std::nullopt;
}

std::optional<Period> PeriodOf(const Allocation& job) {
  if (!job.start) return std::nullopt;
  if (job.end) return Period{*job.start, std::max(*job.start, *job.end)};
  if (job.elapsed_s) return Period{*job.start, *job.start + FromSeconds(*job.elapsed_s)};
  return std::nullopt;
}

std::vector<Period> SpanPeriods(const telemetry::Track& track) {
  std::vector<Period> periods;
  if (track.clock != telemetry::Clock::kUtc) return periods;
  const double gap_s = track.rounds.GapLimitS();
  for (const telemetry::Span& span : track.spans) {
    Period period = {span.first_time, span.last_time};
    if (!periods.empty() && ToSeconds(period.from - periods.back().until) < gap_s) period.from = periods.back().until;
    periods.push_back(period);
  }
  return periods;
}

}  // namespace gputriage::diagnose
