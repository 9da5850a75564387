#pragma once

#include <cmath>
#include <optional>

#include "energy/plant/site.h"

namespace gputriage::control {

// Of the last second.
struct BuildingObservation {
  double time_s = 0;
  double facility_w = 0;
  double gpu_w = 0;  // of all together
  double hottest_inlet_c = 0;
};

// Holds the building inside its limits, each minute, by a ceiling on the clocks.
class LimitKeeper {
 public:
  // Coordinated, it reads the meter and the inlets, and the GPUs get whatever the cooling leaves. Otherwise it reads
  // only the GPUs, whose share is what the limit leaves in the weather that the site is designed for.
  LimitKeeper(plant::Site site, int gpus, bool coordinated);

  // Once a second.
  void Add(const BuildingObservation& now);
  // From 0 for the lowest clock to 1 for the highest.
  double Ceiling() const;

 private:
  double GpuShareW(double limit_w);

  plant::Site site_;
  int gpus_;
  bool coordinated_;
  double room_s_;  // energy that may yet be drawn above the limit, in seconds at the limit
  double inlet_ceiling_ = 1;
  double share_w_ = 0;
  double share_of_limit_w_ = NAN;
};

}  // namespace gputriage::control
