#include "diagnose/outputs/step_times.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <vector>

#include "stats/descriptive.h"

namespace gputriage::diagnose {
namespace {

constexpr std::size_t kLeastLines = 10;

// For each line, the step time that `share` of its neighbours stay under.
std::vector<double> LocalLevels(std::span<const StepTime> steps, std::size_t reach, double share) {
  std::vector<double> levels_s;
  levels_s.reserve(steps.size());
  std::vector<double> near_s;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    near_s.clear();
    for (std::size_t j = i - std::min(i, reach); j < std::min(steps.size(), i + reach + 1); ++j)
      near_s.push_back(steps[j].duration_s);
    const auto place = near_s.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(near_s.size()));
    std::ranges::nth_element(near_s, place);
    levels_s.push_back(*place);
  }
  return levels_s;
}

// The lines that are most above `level_s` together. Those before it give the usual time, so it cannot be the first.
SlowStretch MostAbove(const std::vector<double>& times_s, double level_s) {
  SlowStretch best;
  double best_sum = 0;
  double sum = 0;
  std::size_t first = kLeastLines;
  for (std::size_t i = kLeastLines; i < times_s.size(); ++i) {
    sum += std::log(times_s[i] / level_s);
    if (sum <= 0) std::tie(sum, first) = std::tuple(0.0, i + 1);
    if (sum > best_sum) std::tie(best_sum, best.first, best.end) = std::tuple(sum, first, i + 1);
  }
  if (best.end == 0) return best;
  const auto at = [&](std::size_t i) { return times_s.begin() + static_cast<std::ptrdiff_t>(i); };
  best.steps.before_s = stats::Median(std::vector(times_s.begin(), at(best.first)));
  best.steps.after_s = stats::Median(std::vector(at(best.first), at(best.end)));
  return best;
}

}  // namespace

double TotalS(std::span<const StepTime> steps) {
  return std::accumulate(steps.begin(), steps.end(), 0.0,
                         [](double sum_s, const StepTime& step) { return sum_s + step.TotalS(); });
}

std::optional<SlowStretch> FindSlowerSteps(std::span<const StepTime> steps) {
  constexpr double kLeastSlowdown = 1.1;
  if (steps.size() < 2 * kLeastLines) return std::nullopt;
  // A running median leaves out the start-up and the checkpoints.
  const std::vector<double> times_s = LocalLevels(steps, 2, 0.5);
  SlowStretch slow = MostAbove(times_s, stats::Mean(times_s));
  if (slow.end > 0) slow = MostAbove(times_s, std::sqrt(slow.steps.before_s * slow.steps.after_s));
  const std::span<const StepTime> lines = steps.subspan(slow.first, slow.end - slow.first);
  const auto is_slower = [&](const StepTime& step) {
    return 2 * step.duration_s > slow.steps.before_s + slow.steps.after_s;
  };
  // Steps that scatter widely are slow ten times in a row by chance, so those before must have been steadily fast.
  if (lines.size() < kLeastLines || slow.steps.after_s < kLeastSlowdown * slow.steps.before_s ||
      5 * std::ranges::count_if(lines, is_slower) < 4 * std::ssize(lines) ||
      5 * std::ranges::count_if(steps.first(slow.first), is_slower) > static_cast<std::ptrdiff_t>(slow.first))
    return std::nullopt;
  slow.steps.step = lines.front().step;
  for (const StepTime& line : lines) slow.steps.duration_s += line.TotalS() - line.pause_s;
  if (slow.end + kLeastLines <= steps.size()) slow.steps.recovered_step = steps[slow.end].step;
  return slow;
}

std::optional<PeriodicStalls> FindPeriodicStalls(std::span<const StepTime> steps) {
  constexpr std::size_t kLeastStalls = 4;
  constexpr double kLeastStallS = 5;
  constexpr double kLeastShare = 0.03;
  const std::vector<double> levels_s = LocalLevels(steps, 5, 0.3);
  std::vector<double> stalls_s;
  std::vector<double> gaps;
  std::size_t checkpoints = 0;
  double steps_since = 0;
  for (std::size_t i = 1; i < steps.size(); ++i) {
    if (steps[i].count == 0) continue;  // an evaluation
    const double usual_s = static_cast<double>(steps[i].count) * levels_s[i];
    steps_since += static_cast<double>(steps[i].count);
    if (steps[i].TotalS() - usual_s < std::max(kLeastStallS, 0.1 * usual_s)) continue;
    if (!stalls_s.empty()) gaps.push_back(steps_since);
    steps_since = 0;
    stalls_s.push_back(steps[i].TotalS() - usual_s);
    checkpoints += steps[i].has_checkpoint || (i + 1 < steps.size() && steps[i + 1].has_checkpoint) ? 1 : 0;
  }
  if (stalls_s.size() < kLeastStalls) return std::nullopt;
  const PeriodicStalls stalls{.count = stalls_s.size(),
                              .every_steps = stats::Median(gaps),
                              .stall_s = stats::Median(stalls_s),
                              .share = std::reduce(stalls_s.begin(), stalls_s.end()) / TotalS(steps.subspan(1)),
                              .are_checkpoints = 4 * checkpoints >= 3 * stalls_s.size()};
  const auto regular =
      std::ranges::count_if(gaps, [&](double gap) { return std::abs(gap / stalls.every_steps - 1) <= 0.15; });
  return 4 * regular >= 3 * std::ssize(gaps) && stalls.share >= kLeastShare ? std::optional(stalls) : std::nullopt;
}

}  // namespace gputriage::diagnose
