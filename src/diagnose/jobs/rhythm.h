#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ledger/tenancy.h"

namespace gputriage::diagnose {

// What the pauses in a job's load say of it.

// The end of the last of its regular pauses before `time`. Nothing unless it paused like a clock until shortly before.
std::optional<TimeNs> LastCheckpoint(const ledger::Cluster& cluster, const Allocation& job, std::uint32_t run,
                                     TimeNs time);

// The pauses that all of a run's GPUs on one machine made together. Nothing where they go their own ways.
std::optional<std::vector<Interval>> CommonPauses(const ledger::Activity& activity, const ledger::Tenancies& tenancies,
                                                  std::uint32_t run);

// Whether each has a pause wherever the other does, but for a few.
bool PauseTogether(const std::vector<Interval>& a, const std::vector<Interval>& b, double pace_s);

}  // namespace gputriage::diagnose
