#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "energy/serving/calibration/measurement.h"

namespace gputriage::serving {

struct StartingPoint {
  Profile profile;
  bool fits_time = false;
  bool fits_energy = false;
  bool fits_idle = false;
  std::vector<std::string> assumptions;
};

// Settles what is not fitted, and brings the rest to the measurements' scale. Without `base`, the default profile
// stands in for a GPU and a model that may be quite different.
StartingPoint FindStartingPoint(std::span<const Measurement> points, const std::optional<Profile>& base);

// For one GPU; 0 when no measurement gives a power.
double HighestPowerW(std::span<const Measurement> points);

}  // namespace gputriage::serving
