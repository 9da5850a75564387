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

// An error that needs no action is no reason to replace a part, unless it is a sign of decaying memory.
bool CountsAgainstCard(const Incident& incident);

struct OffenderTest {
  double chance = 1;
  bool is_offender = false;
};
// Of a card that had `own` of a fleet's `total` such incidents.
OffenderTest TestOffender(std::uint64_t own, std::uint64_t total, std::size_t fleet_gpus);

// Most incidents first.
std::vector<FaultyDevice> FindFaultyDevices(const std::vector<Incident>& incidents, const KernelLog& log,
                                            const Observation& observation);

}  // namespace gputriage::faults
