#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "energy/serving/calibration/profile_fit.h"

namespace gputriage::serving {

struct Comparison {
  Experiment experiment = Experiment::kIteration;
  Figure figure = Figure::kIterationTime;
  double clock_mhz = 0;
  double error_pct = 0;  // predicted against measured, with its sign; 100 where the profile cannot serve the load
};

struct ErrorSize {
  std::size_t readings = 0;
  std::optional<double> mean_pct;  // absolute
  std::optional<double> p95_pct;
};

struct Accuracy {
  std::vector<Comparison> comparisons;

  ErrorSize Time() const;
  ErrorSize Energy() const;  // and power
  ErrorSize Of(Experiment experiment, Figure figure) const;
};

struct Calibration {
  FittedProfile fitted;
  std::size_t points = 0;
  std::size_t clocks = 0;
  Accuracy fit;
  Accuracy cross_validation;  // each clock predicted by a fit without it; empty for too few clocks
  Accuracy check;
  std::vector<std::string> warnings;
};

// `points` is not empty, and here and in `check` each has its tp and pp.
Calibration Calibrate(std::span<const Measurement> points, std::span<const Measurement> check,
                      const std::optional<Profile>& base);

// Serving measurements meet other arrivals than in the fit.
Accuracy Assess(const Profile& profile, std::span<const Measurement> points);

}  // namespace gputriage::serving
