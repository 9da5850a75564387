#include "telemetry/series.h"

#include <algorithm>
#include <cmath>

namespace gputriage::telemetry {
namespace {

constexpr std::int32_t kShortestGapClass = 14;  // 16 s: a busy machine delays a fast poller by seconds
constexpr std::int32_t kLongestGapClass = 22;   // 70 min: an hourly export still counts
constexpr std::int32_t kClassesAboveUsual = 4;

const IntervalTotals* UsualIntervals(const std::vector<IntervalTotals>& intervals) {
  std::uint64_t total = 0;
  for (const auto& totals : intervals) total += totals.count;
  const IntervalTotals* usual = nullptr;
  std::uint64_t shorter = 0;
  for (const auto& totals : intervals) {
    const bool is_steady = totals.steady >= kSteadyIntervals && totals.size_class < kLongestGapClass;
    if (2 * shorter < total || is_steady) usual = &totals;
    shorter += totals.count;
  }
  return usual;
}

std::int32_t GapClass(const std::vector<IntervalTotals>& intervals) {
  const IntervalTotals* usual = UsualIntervals(intervals);
  if (usual == nullptr) return kLongestGapClass;
  return std::clamp(usual->size_class + kClassesAboveUsual, kShortestGapClass, kLongestGapClass);
}

IntervalTotals Total(const std::vector<IntervalTotals>& intervals, bool of_gaps) {
  const std::int32_t gap_class = GapClass(intervals);
  IntervalTotals sum;
  for (const auto& totals : intervals) {
    if ((totals.size_class >= gap_class) != of_gaps) continue;
    sum.count += totals.count;
    sum.duration_s += totals.duration_s;
    sum.integral += totals.integral;
  }
  return sum;
}

}  // namespace

std::optional<double> Series::Mean() const {
  if (Empty()) return std::nullopt;
  const IntervalTotals covered = Covered();
  const double mean = covered.duration_s > 0 ? covered.integral / covered.duration_s : sum / static_cast<double>(count);
  // Rounding must not take the mean of a constant reading off that reading.
  return std::clamp(mean, min, max);
}

std::optional<double> Series::Min() const { return Empty() ? std::nullopt : std::optional(min); }
std::optional<double> Series::Max() const { return Empty() ? std::nullopt : std::optional(max); }

double Series::GapLimitS() const { return std::ldexp(1e-3, GapClass(intervals)); }
double Series::PaceS() const {
  const IntervalTotals* usual = UsualIntervals(intervals);
  const bool is_pace = usual != nullptr && usual->count > 0 && usual->size_class < kLongestGapClass;
  return is_pace ? usual->duration_s / static_cast<double>(usual->count) : 0;
}

IntervalTotals Series::Covered() const { return Total(intervals, false); }
IntervalTotals Series::Gaps() const { return Total(intervals, true); }

}  // namespace gputriage::telemetry
