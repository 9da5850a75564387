#pragma once

#include <vector>

#include "faults/analysis/exposure.h"
#include "faults/analysis/incidents.h"

namespace gputriage::faults {

// A GPU or switch at which incidents began that were not a program's own. A card is followed by UUID or serial when it
// moves.
struct FaultyDevice {
  std::uint32_t device = 0;            // where it last failed
  std::vector<std::size_t> incidents;  // oldest first
  // The chance that any device of the fleet would have this many of the incidents, were all alike.
  double chance = 1;
  bool is_repeat_offender = false;
};

// Most incidents first.
std::vector<FaultyDevice> FindFaultyDevices(const std::vector<Incident>& incidents, const KernelLog& log,
                                            const Observation& observation);

}  // namespace gputriage::faults
