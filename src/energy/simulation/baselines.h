#pragma once

#include "energy/simulation/traffic.h"

// The baselines are tuned in hindsight, on the very traffic that they then serve. The controller is not.

namespace gputriage::simulation {

struct Sizing {
  FixedFleet fleet;
  std::vector<int> sizes;  // of an instance, that can meet the targets
  std::vector<SmallerFleet> smaller;
  std::optional<serving::LatencyTargets> relaxed;  // what it was sized for, where no fleet can meet the targets
};

// The fewest GPUs that meet the targets at the highest clock, or the best use of the servers that were asked for.
Sizing SizeFleet(const World& world, const Traffic& traffic);

// The single clock with the least energy that still meets the targets.
double BestClockMhz(const World& world, const Traffic& traffic, const Sizing& sizing);

}  // namespace gputriage::simulation
