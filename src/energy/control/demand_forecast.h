#pragma once

#include <algorithm>
#include <deque>

#include "energy/control/observation.h"

namespace gputriage::control {

struct Demand {
  double prompt_tokens_per_s = 0;
  double output_tokens_per_s = 0;

  Demand Times(double factor) const { return {factor * prompt_tokens_per_s, factor * output_tokens_per_s}; }
  Demand AtLeast(const Demand& other) const {
    return {std::max(prompt_tokens_per_s, other.prompt_tokens_per_s),
            std::max(output_tokens_per_s, other.output_tokens_per_s)};
  }
};

// The next windows are taken to be like the last, which beats "like yesterday" on real series. What matters more is
// the margin, which is learnt from how far demand has risen before.
class DemandForecast {
 public:
  static constexpr double kWindowS = 300;

  // `lead_s` is how long more capacity takes to arrive.
  explicit DemandForecast(double lead_s);

  // True when a window has just ended.
  bool Add(const Activity& activity, double step_s);
  // A window that is over, with its busiest half minute.
  void AddWindow(const Demand& peak);

  // Of the last half minute.
  const Demand& Now() const { return smoothed_; }
  // Each window's busiest half minute, so that bursts count, for up to a week.
  const std::deque<Demand>& Peaks() const { return peaks_; }
  bool KnowsADay() const;
  // The most that earlier days asked for in the hour before this time of day and the two after it.
  Demand OnEarlierDays() const;
  // The factor by which the peak is unlikely to grow within the lead time.
  double Margin() const;

  double MeanPromptTokens() const { return total_.prompt_tokens / std::max(1.0, total_.first_tokens); }
  double MeanOutputTokens() const { return total_.output_tokens / std::max(1.0, total_.finished); }

 private:
  std::size_t lead_windows_;
  Demand smoothed_;
  Demand peak_;
  Activity total_;  // of the last few hours, mostly
  double window_s_ = 0;
  std::deque<Demand> peaks_;
  std::deque<double> rises_;
};

}  // namespace gputriage::control
