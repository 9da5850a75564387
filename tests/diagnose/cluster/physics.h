#pragma once

#include <vector>

#include "diagnose/cluster/plan.h"

namespace gputriage::test::cluster {

inline constexpr double kSlowdownC = 87;

struct Sample {
  int minute = 0;
  int gpu = 0;
  double temp_c = 0;
  double power_w = 0;
  double energy_j = 0;
  double util_pct = 0;
  double clock_mhz = 0;
  double memory_mib = 0;
  double limit_w = 0;
  int reasons = 0;  // NVML's bits
};

// Runs the plan, and completes it with what follows from the physics: a slow GPU's factor in its trace, and its cost.
std::vector<Sample> Simulate(Plan& plan);

}  // namespace gputriage::test::cluster
