#include "energy/control/demand_forecast.h"

#include <algorithm>
#include <cmath>

#include "stats/descriptive.h"

namespace gputriage::control {
namespace {

constexpr double kBurstS = 30;
constexpr std::size_t kLeastRises = 12;
constexpr std::size_t kRisesKept = 576;  // two days
// A shortfall makes nearly every request of its time miss, and only 1% may.
constexpr double kRiseQuantile = 0.99;
constexpr double kLeastMargin = 1.15;
constexpr double kKeptPerWindow = 0.95;

}  // namespace

DemandForecast::DemandForecast(double lead_s)
    : lead_windows_(1 + static_cast<std::size_t>(std::ceil(lead_s / kWindowS))) {}

bool DemandForecast::Add(const Activity& activity, double step_s) {
  const double weight = std::min(1.0, step_s / kBurstS);
  smoothed_.prompt_tokens_per_s += weight * (activity.prompt_tokens / step_s - smoothed_.prompt_tokens_per_s);
  smoothed_.output_tokens_per_s += weight * (activity.output_tokens / step_s - smoothed_.output_tokens_per_s);
  peak_ = {std::max(peak_.prompt_tokens_per_s, smoothed_.prompt_tokens_per_s),
           std::max(peak_.output_tokens_per_s, smoothed_.output_tokens_per_s)};
  window_.Add(activity);
  window_s_ += step_s;
  if (window_s_ < kWindowS - step_s / 2) return false;
  EndWindow();
  return true;
}

void DemandForecast::EndWindow() {
  mean_ = {window_.prompt_tokens / window_s_, window_.output_tokens / window_s_};
  miss_share_ = std::max(window_.late_first_tokens, window_.slow_requests) / std::max(1.0, window_.requests);
  for (const auto count :
       {&Activity::requests, &Activity::prompt_tokens, &Activity::output_tokens, &Activity::finished}) {
    total_.*count = kKeptPerWindow * (total_.*count) + window_.*count;
  }
  peaks_.push_back(peak_);
  if (peaks_.size() > lead_windows_) {
    const double then = peaks_.front().prompt_tokens_per_s;
    peaks_.pop_front();
    if (then > 0)
      rises_.push_back(std::ranges::max(peaks_, std::less(), &Demand::prompt_tokens_per_s).prompt_tokens_per_s / then);
    if (rises_.size() > kRisesKept) rises_.pop_front();
  }
  peak_ = {};
  window_ = {};
  window_s_ = 0;
}

std::optional<double> DemandForecast::Margin() const {
  if (rises_.size() < kLeastRises) return std::nullopt;
  // A short record has not yet seen its rare rises.
  const double inexperience = 1 + 4 / static_cast<double>(rises_.size());
  return std::max(kLeastMargin, stats::Quantile({rises_.begin(), rises_.end()}, kRiseQuantile)) * inexperience;
}

}  // namespace gputriage::control
