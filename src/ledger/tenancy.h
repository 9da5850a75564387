#pragma once

#include <cstdint>
#include <vector>

#include "ledger/activity.h"

namespace gputriage::ledger {

// How it is known which GPUs a run held, the surest first.
enum class Holding : std::uint8_t { kWholeNode, kLabel, kRecord, kInferred, kUnknown };

struct Tenancy {
  Interval when;
  std::uint32_t run = 0;
  Holding holding = Holding::kWholeNode;
};

// For each of the machine's slots, in order and never two at a time.
using Tenancies = std::vector<std::vector<Tenancy>>;

// sacct says how many GPUs a job held and not which. On a shared node, each job is matched to the GPUs whose load and
// memory change at its start and its end.
Tenancies AssignSlots(const Machine& machine);

}  // namespace gputriage::ledger
