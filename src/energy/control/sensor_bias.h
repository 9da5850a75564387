#pragma once

#include <limits>
#include <vector>

namespace gputriage::control {

// How far one temperature sensor reads above the model, and whether it can still be believed.
class SensorBias {
 public:
  void Update(double reading_c, double modelled_c);

  // It gave no number, or has held one value while the model moved.
  bool Lost() const { return lost_; }
  bool Known() const { return known_; }
  // A lost sensor keeps its last bias, with a margin.
  double BiasC() const;

 private:
  double bias_c_ = 0;
  double held_c_ = std::numeric_limits<double>::quiet_NaN();
  double modelled_when_held_c_ = 0;
  double bias_when_held_c_ = 0;
  int repeats_ = 0;
  bool lost_ = false;
  bool known_ = false;
};

// That of the sensor which reads highest; 0 before any has been read.
double WorstBiasC(const std::vector<SensorBias>& sensors);

}  // namespace gputriage::control
