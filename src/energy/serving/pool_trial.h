#pragma once

#include "energy/serving/instance.h"

namespace gputriage::serving {

// Poisson arrivals at a steady rate, each sent to the instance with the least to do.
struct PoolTrial {
  int instances = 1;
  int gpus = 1;  // of each
  double clock_mhz = 0;
  double requests_per_s = 1;  // for each instance
  double prompt_tokens = 1;   // means
  double output_tokens = 1;
  double length_sigma = 0;  // of the lengths' logarithms; 0 keeps them fixed
  int requests = 2000;
  std::uint64_t seed = 1;
  LatencyTargets targets;
  EngineLimits limits;
};

struct TrialResult {
  ServiceLog log;
  double power_w = 0;  // of one instance's GPUs, until the last arrival
};

TrialResult RunTrial(const Profile& profile, const PoolTrial& trial);

// A router's estimate, in seconds, of how much a new request would wait or be slowed by each running one.
inline constexpr double kRoutingCostPerSequenceS = 0.002;
double PrefillTokensPerS(const Profile& profile, int gpus, double clock_mhz);

}  // namespace gputriage::serving
