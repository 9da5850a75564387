#include "sources/kernel/coverage.h"

#include <algorithm>

namespace gputriage::sources::kernel {
namespace {

constexpr double kLeastSilenceS = kSecondsPerDay;
constexpr double kSilenceInUsualGaps = 20;
constexpr std::size_t kLeastRoutineHours = 10;  // to know what gap is usual
constexpr double kSampleGapsAtAnEnd = 6;

double MedianGapS(const std::vector<Stretch>& stretches) {
  std::vector<TimeNs> gaps;
  for (std::size_t i = 1; i < stretches.size(); ++i) gaps.push_back(stretches[i].first - stretches[i - 1].second);
  if (gaps.empty()) return 0;
  const auto middle = gaps.begin() + std::ssize(gaps) / 2;
  std::ranges::nth_element(gaps, middle);
  return ToSeconds(*middle);
}

}  // namespace

std::vector<Stretch> JoinStretches(std::vector<Stretch> stretches, TimeNs bridged_ns) {
  std::ranges::sort(stretches);
  std::vector<Stretch> joined;
  for (const Stretch& stretch : stretches) {
    if (joined.empty() || stretch.first - bridged_ns > joined.back().second) joined.push_back(stretch);
    joined.back().second = std::max(joined.back().second, stretch.second);
  }
  return joined;
}

void Activity::Add(TimeNs time, bool routine) {
  ++lines_;
  if (hours_.empty() || time / kNsPerHour != hours_.back().first / kNsPerHour) {
    hours_.emplace_back(time, time);
    hour_is_routine_ = false;
  }
  hours_.back() = {std::min(hours_.back().first, time), std::max(hours_.back().second, time)};
  if (routine && !std::exchange(hour_is_routine_, true)) ++routine_hours_;
}

std::vector<Stretch> Activity::Covered(Stretch file, bool sampled) const {
  std::vector<Stretch> covered = JoinStretches(hours_, 0);
  if (covered.empty()) return covered;
  const double span_s = ToSeconds(covered.back().second) - ToSeconds(covered.front().first);
  const double silence_s = std::max(kLeastSilenceS, kSilenceInUsualGaps * MedianGapS(covered));
  if (routine_hours_ < kLeastRoutineHours || silence_s >= span_s) {
    covered = {{covered.front().first, covered.back().second}};
  } else {
    covered = JoinStretches(std::move(covered), FromSeconds(silence_s));
  }
  if (sampled) {
    const double reach_s = std::min(silence_s, kSampleGapsAtAnEnd * span_s / static_cast<double>(lines_));
    if (ToSeconds(covered.front().first) - ToSeconds(file.first) < reach_s) covered.front().first = file.first;
    if (ToSeconds(file.second) - ToSeconds(covered.back().second) < reach_s) covered.back().second = file.second;
  }
  return covered;
}

}  // namespace gputriage::sources::kernel
