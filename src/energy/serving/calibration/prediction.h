#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "energy/serving/calibration/measurement.h"

namespace gputriage::serving {

// How serving measurements are simulated. Each gets its own arrivals, so that chance averages out over a table.
struct TrialSize {
  int requests = 0;
  std::uint64_t seed = 0;
};

struct Prediction {
  std::vector<double> values;  // one for each reading, in order; NaN where the profile cannot serve the load
  Batch largest;               // among the measurements of time
};

Prediction Predict(const Profile& profile, std::span<const Measurement> points, TrialSize size);

}  // namespace gputriage::serving
