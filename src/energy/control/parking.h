#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "energy/control/fleet_mood.h"
#include "energy/control/observation.h"

namespace gputriage::control {

// What the router should make of an instance. All are powered on, and can serve at once.
enum class Standing {
  kOpen,
  kResting,  // idle at the lowest clock, and next in line after the open ones that are idle
  kParked,   // it gets only what the others cannot take
};

// Packs the traffic onto the first instances, so that the others can sit at the lowest clock.
class Parking {
 public:
  // Gives a standing for each instance. Returns the share of them that is not parked.
  double Arrange(std::span<const InstanceObservation> instances, const ClockLadder& ladder, const FleetMood& mood,
                 double tpot_target_s, double step_s, std::vector<Standing>& standings);

 private:
  double unparked_ = HUGE_VAL;
};

}  // namespace gputriage::control
