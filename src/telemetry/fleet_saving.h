#pragma once

#include "telemetry/comparison.h"

namespace gputriage::telemetry {

struct FleetAssumptions {
  int nodes = 1;
  double busy_share = 1;  // of the year; what idle nodes save is left out
  // Facility power over node power. A node's fans are inside its own power, so each side needs its own.
  double baseline_pue = 1;
  double other_pue = 1;
  std::optional<double> price_per_kwh;
  std::optional<double> co2_kg_per_kwh;
};

// What a year on the other side saves, if the fleet runs these workloads in equal shares for the same hours.
struct FleetSaving {
  Estimate kwh;
  std::optional<double> cost;
  std::optional<double> co2_kg;
};

// Empty without node power on both sides: GPU power alone leaves out the fans.
FleetSaving ProjectYear(const Comparison& comparison, const FleetAssumptions& fleet);

}  // namespace gputriage::telemetry
