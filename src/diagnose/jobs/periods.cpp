#include "diagnose/jobs/periods.h"

namespace gputriage::diagnose {

std::optional<TimeRange> PeriodOfRun(const faults::Job& job) {
  if (!job.start) return std::nullopt;
  if (job.end) return TimeRange{*job.start, std::max(*job.start, *job.end)};
  if (job.elapsed_s) return TimeRange{*job.start, *job.start + FromSeconds(*job.elapsed_s)};
  return std::nullopt;
}

std::vector<TimeRange> SpanPeriods(const telemetry::Track& track) {
  std::vector<TimeRange> periods;
  if (track.clock != telemetry::Clock::kUtc) return periods;
  const double gap_s = track.rounds.GapLimitS();
  for (const telemetry::Span& span : track.spans) {
    TimeRange period = {span.first_time, span.last_time};
    if (!periods.empty() && ToSeconds(period.from - periods.back().until) < gap_s) period.from = periods.back().until;
    periods.push_back(period);
  }
  return periods;
}

}  // namespace gputriage::diagnose
