#pragma once

#include "energy/simulation/baselines.h"

namespace gputriage::simulation {

// The constant fleet, clock, idle clock and supply temperature that meet the targets on the least energy. Where the
// request fixes the servers, so does this.
FixedFleet BestFixed(const World& world, const Traffic& traffic, const Sizing& sizing, double best_clock_mhz);

}  // namespace gputriage::simulation
