#pragma once

namespace gputriage::plant {

// A water-cooled centrifugal chiller with a variable-speed drive, at one pair of water temperatures. Outside the range
// of its curves it behaves as at their edge: extrapolating them invents savings.
class Chiller {
 public:
  Chiller(double rated_w, double rated_cop, double chilled_water_c, double condenser_water_c);

  double CapacityW() const { return capacity_w_; }
  double PowerW(double heat_w) const;

 private:
  double capacity_w_;
  double full_load_power_w_;
};

}  // namespace gputriage::plant
