#pragma once

#include "diagnose/diagnose.h"

namespace gputriage::diagnose {

// The GPUs that a worker may be.
struct Seat {
  std::string host;
  std::vector<int> gpus;  // empty: any of the host's
  std::string how;        // a sentence on how it was placed, unless the finding has one
};
std::optional<Seat> FindSeat(const stragglers::JobAnalysis& traced, int rank, const Allocation* run,
                             const JobTable& table);

}  // namespace gputriage::diagnose
