#pragma once

#include <span>
#include <vector>

#include "energy/plant/hall.h"
#include "energy/plant/steady.h"
#include "energy/plant/water_side.h"

namespace gputriage::plant {

// No GPU gets here without shutting down. The bound keeps runaway leakage finite.
inline constexpr double kHottestGpuC = 150;

struct SettledHall {
  SteadyPoint point;
  HallBalance balance;
  std::vector<double> gpu_c;
  std::vector<double> inlet_c;
};

// Finds the steady state, and leaves `water` in it.
SettledHall Settle(const Site& site, const Fleet& fleet, std::span<const GpuLoad> load, const CoolingSetting& setting,
                   const Weather& weather, WaterSide& water);

}  // namespace gputriage::plant
