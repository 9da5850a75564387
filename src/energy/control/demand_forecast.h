#pragma once

#include <algorithm>
#include <deque>
#include <optional>

#include "energy/control/observation.h"

namespace gputriage::control {

struct Demand {
  double prompt_tokens_per_s = 0;
  double output_tokens_per_s = 0;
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

  // Of the last window: its busiest half minute, so that bursts count, and its mean.
  const Demand& Peak() const { return peaks_.back(); }
  const Demand& Mean() const { return mean_; }
  // The factor by which the peak is unlikely to grow within the lead time. Nothing until enough has been seen.
  std::optional<double> Margin() const;

  double MeanPromptTokens() const { return total_.prompt_tokens / std::max(1.0, total_.requests); }
  double MeanOutputTokens() const { return total_.output_tokens / std::max(1.0, total_.finished); }
  // Of the last window's requests.
  double MissShare() const { return miss_share_; }

 private:
  void EndWindow();

  std::size_t lead_windows_;
  Demand smoothed_;
  Demand peak_;
  Demand mean_;
  Activity window_;
  Activity total_;  // of the last few hours, mostly
  double window_s_ = 0;
  double miss_share_ = 0;
  std::deque<Demand> peaks_;
  std::deque<double> rises_;
};

}  // namespace gputriage::control
