#pragma once

#include <cstdint>
#include <functional>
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
  bool direct = false;  // otherwise it hung first, and is blamed because it held the GPU or no other job can have
  double lost_s = 0;    // its whole run, or half the interval between checkpoints
  bool by_checkpoint_interval = false;
  std::optional<double> gpu_hours_lost;
  bool may_be_neighbour = false;     // it shared the node, and no record shows that it held the GPU
  std::optional<std::size_t> rival;  // a job that failed with it, and that may have held the GPU instead
};

// Whether a job held a GPU. Only kLikely rests on its load and not on a record.
enum class Held : std::uint8_t { kNo, kUnknown, kLikely, kPart, kWhole };
// Takes a job of the table and a device of the kernel log.
using HolderLookup = std::function<Held(std::size_t job, std::uint32_t device, TimeNs time)>;

// Each run at most once, in the order of the job table.
std::vector<KilledJob> BlameJobs(const std::vector<Incident>& incidents, const FaultRecords& records,
                                 const FaultOptions& options, const HolderLookup& held);

}  // namespace gputriage::faults
