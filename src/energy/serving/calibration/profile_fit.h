#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "energy/serving/calibration/measurement.h"

namespace gputriage::serving {

struct FittedProfile {
  Profile profile;
  std::vector<std::string> fitted_keys;
  std::vector<std::string> assumptions;
};

// `points` is not empty, and each has its tp and pp.
FittedProfile FitProfile(std::span<const Measurement> points, const std::optional<Profile>& base);

}  // namespace gputriage::serving
