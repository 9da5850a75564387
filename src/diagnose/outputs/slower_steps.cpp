#include <algorithm>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "diagnose/outputs/outputs.h"
#include "stats/descriptive.h"

namespace gputriage::diagnose {

std::optional<SlowerSteps> FindSlowerSteps(std::span<const StepTime> steps) {
  constexpr std::size_t kLeastLines = 10;
  constexpr double kLeastSlowdown = 1.1;
  if (steps.size() <= 2 * kLeastLines) return std::nullopt;
  steps = steps.subspan(1);  // the first includes the start-up
  // The split that best parts the logarithms into a lower and a higher mean. Checkpoints weigh little in those.
  std::vector<double> sums = {0};
  for (const StepTime& step : steps) sums.push_back(sums.back() + std::log(step.duration_s));
  const auto count = static_cast<double>(steps.size());
  std::size_t split = 0;
  double best = 0;
  for (std::size_t i = kLeastLines; i + kLeastLines <= steps.size(); ++i) {
    const auto before = static_cast<double>(i);
    const double fit = (sums.back() * before / count - sums[i]) / std::sqrt(before * (count - before));
    if (fit > best) std::tie(best, split) = std::tuple(fit, i);
  }
  if (split == 0) return std::nullopt;
  const auto durations_s = [](std::span<const StepTime> part) {
    std::vector<double> all;
    for (const StepTime& step : part) all.push_back(step.duration_s);
    return all;
  };
  const std::vector<double> later_s = durations_s(steps.subspan(split));
  SlowerSteps slower{.step = steps[split].step,
                     .before_s = stats::Median(durations_s(steps.first(split))),
                     .after_s = stats::Median(later_s)};
  const auto is_slower = [&](double duration_s) { return duration_s > (slower.before_s + slower.after_s) / 2; };
  if (slower.after_s < kLeastSlowdown * slower.before_s ||
      5 * std::ranges::count_if(later_s, is_slower) < 4 * std::ssize(later_s))
    return std::nullopt;
  for (std::size_t i = split; i < steps.size(); ++i)
    slower.duration_s += static_cast<double>(steps[i].step - steps[i - 1].step) * steps[i].duration_s;
  return slower;
}

}  // namespace gputriage::diagnose
