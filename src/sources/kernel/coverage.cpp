#include "sources/kernel/coverage.h"

#include <algorithm>
#include <utility>

#include "stats/descriptive.h"

namespace gputriage::sources::kernel {
namespace {

constexpr double kLeastSilenceS = kSecondsPerDay;
constexpr double kSilenceInUsualGaps = 20;
constexpr std::size_t kLeastRoutineHours = 10;  // to know what gap is usual
constexpr double kSampleGapsAtAnEnd = 6;

double MedianGapS(const std::vector<Interval>& stretches) {
  std::vector<double> gaps_s;
  for (std::size_t i = 1; i < stretches.size(); ++i)
    gaps_s.push_back(ToSeconds(stretches[i].from - stretches[i - 1].until));
  return gaps_s.empty() ? 0 : stats::HighMedian(std::move(gaps_s));
}

}  // namespace

void Activity::Add(TimeNs time, bool routine) {
  ++lines_;
  if (hours_.empty() || time / kNsPerHour != hours_.back().from / kNsPerHour) {
    hours_.push_back({time, time});
    hour_is_routine_ = false;
  }
  hours_.back() = hours_.back().Spanning({time, time});
  if (routine && !std::exchange(hour_is_routine_, true)) ++routine_hours_;
}

std::vector<Interval> Activity::Covered(Interval file, bool sampled) const {
  std::vector<Interval> covered = Unite(hours_);
  if (covered.empty()) return covered;
  const double span_s = ToSeconds(covered.back().until) - ToSeconds(covered.front().from);
  const double silence_s = std::max(kLeastSilenceS, kSilenceInUsualGaps * MedianGapS(covered));
  if (routine_hours_ < kLeastRoutineHours || silence_s >= span_s) {
    covered = {{covered.front().from, covered.back().until}};
  } else {
    covered = Unite(std::move(covered), FromSeconds(silence_s));
  }
  if (sampled) {
    const double reach_s = std::min(silence_s, kSampleGapsAtAnEnd * span_s / static_cast<double>(lines_));
    if (ToSeconds(covered.front().from) - ToSeconds(file.from) < reach_s) covered.front().from = file.from;
    if (ToSeconds(file.until) - ToSeconds(covered.back().until) < reach_s) covered.back().until = file.until;
  }
  return covered;
}

}  // namespace gputriage::sources::kernel
