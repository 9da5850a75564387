#pragma once

#include <vector>

#include "diagnose/evidence.h"

namespace gputriage::diagnose {

// The driver could not be reached because nvidia-smi never returned; the figure is how long it was waited for.
inline bool IsSilentDriver(const Condition& condition) {
  return condition.ailment == Ailment::kDriverNotLoaded && condition.figure > 0;
}

// A finding for each host where that happened. Later readings from the host resolve it.
void AddSilentDrivers(const std::vector<Inspections>& inspections, const ledger::Cluster& cluster,
                      std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
