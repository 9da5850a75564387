#pragma once

#include <cmath>

namespace gputriage::control {

// Whether the facility's meter bears out the gain that the model expects of a cooling setting.
class GainCheck {
 public:
  // A change of setting shows at the meter only after `settling_s`.
  explicit GainCheck(double settling_s) : settling_s_(settling_s) {}

  // `usual_w` is the modelled power of the same load under the site's own setting. The meter is NaN where there is
  // none.
  void Add(double time_s, bool at_usual, double metered_w, double usual_w);
  // After a gain that did not show, the site's own setting is kept for a while, and each time for longer.
  bool Forbids(double time_s) const { return time_s < forbidden_until_s_; }

 private:
  double settling_s_;
  bool was_usual_ = true;
  double settled_at_s_ = -HUGE_VAL;
  double metered_over_modelled_ = NAN;  // under the site's own setting
  double shown_gain_ = 0;               // as a share, summed over the readings since the setting settled
  int readings_ = 0;
  double forbidden_until_s_ = -HUGE_VAL;
  int failures_ = 0;
};

}  // namespace gputriage::control
