#include "energy/plant/chiller.h"

#include <algorithm>
#include <array>

namespace gputriage::plant {
namespace {

// Carrier 19XR 1143 kW, 6.57 COP, VSD: from EnergyPlus's chiller data set, as given by the Modelica Buildings library
// (Lawrence Berkeley National Laboratory, BSD licence).
using Biquadratic = std::array<double, 6>;
constexpr Biquadratic kCapacityCurve = {0.7939538, 0.04096493, -0.001419397, -0.001639813, -0.0005220497, 0.001348786};
constexpr Biquadratic kInputCurve = {0.947558, -0.01187942, 8.799326e-05, 0.0002250775, 0.0001815775, 0.0002178409};
constexpr std::array kPartLoadCurve = {0.1408822, -0.1578153, 1.014316};
constexpr double kLeastPartLoad = 0.2;

double Evaluate(const Biquadratic& c, double chilled_water_c, double condenser_water_c) {
  const double x = std::clamp(chilled_water_c, 7.22, 12.78);
  const double y = std::clamp(condenser_water_c, 12.78, 26.67);
  return c[0] + c[1] * x + c[2] * x * x + c[3] * y + c[4] * y * y + c[5] * x * y;
}

}  // namespace

Chiller::Chiller(double rated_w, double rated_cop, double chilled_water_c, double condenser_water_c)
    : capacity_w_(rated_w * Evaluate(kCapacityCurve, chilled_water_c, condenser_water_c)),
      full_load_power_w_(capacity_w_ / rated_cop * Evaluate(kInputCurve, chilled_water_c, condenser_water_c)) {}

double Chiller::PowerW(double heat_w) const {
  if (heat_w <= 0) return 0;
  const double wanted = heat_w / capacity_w_;
  const double running = std::max(wanted, kLeastPartLoad);  // below it, the compressor cycles
  return full_load_power_w_ * (kPartLoadCurve[0] + running * (kPartLoadCurve[1] + running * kPartLoadCurve[2])) *
         wanted / running;
}

}  // namespace gputriage::plant
