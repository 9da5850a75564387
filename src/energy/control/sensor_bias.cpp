#include "energy/control/sensor_bias.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace gputriage::control {
namespace {

constexpr int kStuckRepeats = 3;
constexpr double kStuckMoveC = 2;  // more than the step of a sensor that gives whole degrees
constexpr double kLostMarginC = 1;
// Bad news is believed sooner than good.
constexpr double kRisingGain = 0.4;
constexpr double kFallingGain = 0.15;

}  // namespace

void SensorBias::Update(double reading_c, double modelled_c) {
  if (!std::isfinite(reading_c)) {
    lost_ = true;
    return;
  }
  const bool repeated = reading_c == held_c_;
  repeats_ = repeated ? repeats_ + 1 : 0;
  lost_ =
      repeated && (lost_ || (repeats_ >= kStuckRepeats && std::abs(modelled_c - modelled_when_held_c_) > kStuckMoveC));
  if (lost_) {
    bias_c_ = std::max(bias_c_, bias_when_held_c_);
    return;
  }
  const double error_c = reading_c - modelled_c;
  if (!repeated) {
    held_c_ = reading_c;
    modelled_when_held_c_ = modelled_c;
    bias_when_held_c_ = known_ ? bias_c_ : error_c;
  }
  bias_c_ = known_ ? std::lerp(bias_c_, error_c, error_c > bias_c_ ? kRisingGain : kFallingGain) : error_c;
  known_ = true;
}

double SensorBias::BiasC() const { return bias_c_ + (lost_ ? kLostMarginC : 0); }

double WorstBiasC(const std::vector<SensorBias>& sensors) {
  std::optional<double> worst_c;
  for (const SensorBias& sensor : sensors) {
    if (sensor.Known()) worst_c = std::max(sensor.BiasC(), worst_c.value_or(sensor.BiasC()));
  }
  return worst_c.value_or(0);
}

}  // namespace gputriage::control
