#pragma once

#include <optional>
#include <vector>

#include "faults/analysis/incidents.h"

namespace gputriage::faults {

// The window of the Delta study: an error in a failed job's last 20 s.
inline constexpr double kDirectBlameS = 20;
// sacct rounds to seconds, and a node's clock is not the controller's.
inline constexpr double kClockSlackS = 3;

// When the job's work died, if it did.
std::optional<TimeNs> FailureTime(const Allocation& job);

struct KilledJob {
  std::size_t job = 0;
  std::size_t incident = 0;
  double delay_s = 0;   // from the incident's start to the job's failure
  bool direct = false;  // otherwise it hung first, and is blamed because no other job can have held the GPU
  double lost_s = 0;    // its whole run, or half the interval between checkpoints
  bool by_checkpoint_interval = false;
  std::optional<double> gpu_hours_lost;
};

// Each run at most once, in the order of the job table.
std::vector<KilledJob> BlameJobs(const std::vector<Incident>& incidents, const FaultRecords& records,
                                 const FaultOptions& options);

}  // namespace gputriage::faults
