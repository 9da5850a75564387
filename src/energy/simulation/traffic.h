#pragma once

#include "energy/simulation/trial.h"

namespace gputriage::simulation {

// Totals of a workload's requests.
struct Traffic {
  std::uint64_t requests = 0;
  std::uint64_t prompt_tokens = 0;
  std::uint64_t output_tokens = 0;
  double work_tokens = 0;     // as the engine counts them: attention included, and the first token free
  double context_tokens = 0;  // read, over all decode steps
};
Traffic CountTraffic(const World& world);

// No policy can serve the traffic on less, whatever the latency: each token at the least that any batch, clock and
// size of instance pays for it.
double GpuLowerBoundKwh(const serving::Profile& profile, const Traffic& traffic);

}  // namespace gputriage::simulation
