#pragma once

#include "diagnose/diagnose.h"
#include "diagnose/join/fleet_index.h"

namespace gputriage::diagnose {

// Slurm's record of a traced job: by a job id in the trace's name, else the only GPU job on its hosts at that time.
const faults::Job* FindRun(const stragglers::JobAnalysis& traced, const faults::JobTable& table);
std::optional<Period> PeriodOf(const faults::Job& job);

// The GPUs that a worker may be.
struct Seat {
  std::string host;
  std::vector<int> gpus;  // empty: any of the host's
  std::string how;        // a sentence on how it was placed, unless the finding has one
};
std::optional<Seat> FindSeat(const stragglers::JobAnalysis& traced, int rank, const faults::Job* run,
                             const faults::JobTable& table);

}  // namespace gputriage::diagnose
