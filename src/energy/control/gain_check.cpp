#include "energy/control/gain_check.h"

#include <algorithm>

#include "base/time.h"

namespace gputriage::control {

void GainCheck::Add(double time_s, bool at_usual, double metered_w, double usual_w) {
  constexpr int kLeastReadings = 10;
  constexpr double kKeptPerReading = 0.9;
  constexpr int kMostDoublings = 4;
  if (at_usual != was_usual_) {
    was_usual_ = at_usual;
    settled_at_s_ = time_s + settling_s_;
    shown_gain_ = 0;
    readings_ = 0;
  }
  const double ratio = metered_w / usual_w;
  if (time_s < settled_at_s_ || !std::isfinite(ratio)) return;
  if (at_usual) {
    metered_over_modelled_ =
        std::isnan(metered_over_modelled_) ? ratio : std::lerp(ratio, metered_over_modelled_, kKeptPerReading);
    return;
  }
  shown_gain_ = kKeptPerReading * shown_gain_ + metered_over_modelled_ - ratio;
  if (++readings_ < kLeastReadings || !(shown_gain_ < 0) || Forbids(time_s)) return;
  forbidden_until_s_ = time_s + std::ldexp(kSecondsPerHour, std::min(failures_++, kMostDoublings));
}

}  // namespace gputriage::control
