#pragma once

#include <span>

#include "energy/plant/plant.h"
#include "energy/plant/site.h"

namespace gputriage::plant {

// Where the plant settles under a constant load, setting and weather.
struct SteadyPoint {
  PowerFlows power;
  double mean_gpu_c = 0;  // of the GPUs that are on
  double max_gpu_c = 0;
  double mean_inlet_c = 0;  // air or coolant
  double max_inlet_c = 0;
  double supply_c = 0;  // as delivered: above the setting where the chiller or the dew point does not allow it
  double flow = 0;
  double max_fan_speed = 0;  // of the servers' fans, 0 to 1
};

// Every GPU and server of a fleet, as Plant has them. The cost grows with the fleet.
SteadyPoint SteadyState(const Site& site, std::span<const GpuLoad> load, const CoolingSetting& setting,
                        const Weather& weather);

// A fleet whose running GPUs all draw the same.
struct ServerLoad {
  double gpu_power_w = 0;  // each, without leakage
  double on_share = 1;     // of the servers that the plant is sized for; the others are off
};

// Powers are per installed server: multiply by GPUs / 8. One typical rack stands for the fleet, so the cost is a few
// microseconds at any size; the maxima are those of a typical server at the top of a rack.
SteadyPoint SteadyServer(const Site& site, ServerLoad load, const CoolingSetting& setting, const Weather& weather);

}  // namespace gputriage::plant
