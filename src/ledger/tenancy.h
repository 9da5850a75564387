#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ledger/activity.h"

namespace gputriage::ledger {

// How it is known which GPUs a run held, the surest first.
enum class Holding : std::uint8_t { kWholeNode, kLabel, kRecord, kInferred, kUnknown };

struct Tenancy {
  Interval when;
  std::uint32_t run = 0;
  Holding holding = Holding::kWholeNode;
  std::optional<double> share;  // of the card; unset: what is left of it, in equal parts
};

// For each of the machine's slots, by start. Those that share a card overlap.
using Tenancies = std::vector<std::vector<Tenancy>>;

// Labels and records come first. sacct alone says how many GPUs a job held and not which, so on a shared node each job
// is matched to the GPUs whose load and memory change at its start and its end.
Tenancies AssignSlots(const Machine& machine);

}  // namespace gputriage::ledger
