#pragma once

#include <deque>
#include <span>

#include "energy/plant/steady.h"

namespace gputriage::control {

struct FleetHeat {
  plant::ServerLoad mean;
  double hottest_gpu_w = 0;
};

// A GPU whose power is unknown counts as the mean of the others, or as `unknown_w` where none is known.
FleetHeat SummariseHeat(std::span<const plant::GpuLoad> load, double unknown_w);

struct HeatOutlook {
  FleetHeat expected;  // prices a setting
  FleetHeat upper;     // must stay inside the temperature limits
};

// The heat of the coming horizon, from that of the last one.
class HeatForecast {
 public:
  explicit HeatForecast(double horizon_s) : horizon_s_(horizon_s) {}

  HeatOutlook Update(double time_s, const FleetHeat& now);

 private:
  struct Sample {
    double time_s = 0;
    FleetHeat heat;
  };

  double horizon_s_;
  std::deque<Sample> recent_;
};

}  // namespace gputriage::control
