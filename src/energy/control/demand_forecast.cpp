#include "energy/control/demand_forecast.h"

#include <algorithm>
#include <cmath>

#include "stats/descriptive.h"

namespace gputriage::control {
namespace {

constexpr double kBurstS = 30;
constexpr std::size_t kWindowsPerHour = 12;
constexpr std::size_t kWindowsPerDay = 24 * kWindowsPerHour;
constexpr std::size_t kWindowsKept = 7 * kWindowsPerDay;
// A shortfall makes nearly every request of its time miss, and only 1% may.
constexpr double kRiseQuantile = 0.99;
constexpr double kLeastMargin = 1.15;
constexpr double kKeptPerWindow = 0.95;

}  // namespace

DemandForecast::DemandForecast(double lead_s)
    : lead_windows_(1 + static_cast<std::size_t>(std::ceil(lead_s / kWindowS))) {}

bool DemandForecast::Add(const Activity& activity, double step_s) {
  const double weight = std::min(1.0, step_s / kBurstS);
  smoothed_.prompt_tokens_per_s += weight * (activity.offered_prompt_tokens / step_s - smoothed_.prompt_tokens_per_s);
  smoothed_.output_tokens_per_s += weight * (activity.offered_output_tokens / step_s - smoothed_.output_tokens_per_s);
  peak_ = peak_.AtLeast(smoothed_);
  total_.Add(activity);
  window_s_ += step_s;
  if (window_s_ < kWindowS - step_s / 2) return false;
  AddWindow(peak_);
  total_.Add(Activity(total_), kKeptPerWindow - 1);
  peak_ = {};
  window_s_ = 0;
  return true;
}

void DemandForecast::AddWindow(const Demand& peak) {
  peaks_.push_back(peak);
  if (peaks_.size() > kWindowsKept) peaks_.pop_front();
  if (peaks_.size() <= lead_windows_) return;
  const auto later = peaks_.end() - static_cast<std::ptrdiff_t>(lead_windows_);
  const double then = later[-1].prompt_tokens_per_s;
  if (then > 0)
    rises_.push_back(
        std::ranges::max_element(later, peaks_.end(), {}, &Demand::prompt_tokens_per_s)->prompt_tokens_per_s / then);
  if (rises_.size() > kWindowsKept) rises_.pop_front();
}

bool DemandForecast::KnowsADay() const { return peaks_.size() >= kWindowsPerDay; }

Demand DemandForecast::OnEarlierDays() const {
  Demand most;
  for (std::size_t back = kWindowsPerDay; back <= peaks_.size(); back += kWindowsPerDay) {
    const std::size_t then = peaks_.size() - back;
    for (std::size_t i = then - std::min(then, kWindowsPerHour); i < then + 2 * kWindowsPerHour; ++i)
      most = most.AtLeast(peaks_[i]);
  }
  return most;
}

double DemandForecast::Margin() const {
  // A short record has not yet seen its rare rises.
  const double inexperience = 1 + 12 / static_cast<double>(rises_.size() + 12);
  const double seen = rises_.empty() ? 0 : stats::Quantile({rises_.begin(), rises_.end()}, kRiseQuantile);
  return std::max(kLeastMargin, seen) * inexperience;
}

}  // namespace gputriage::control
