#pragma once

#include <vector>

#include "faults/analysis/errors.h"

namespace gputriage::faults {

enum class Origin : std::uint8_t { kHardware, kHost, kUnknown, kUser, kInjected };
std::string_view Name(Origin origin);

// One thing that went wrong, with all the errors that it set off.
struct Incident {
  GpuError cause;  // the first error that explains the rest
  TimeNs first = 0;
  TimeNs last = 0;
  std::vector<Code> chain;             // each code once, in order of appearance
  std::vector<std::uint32_t> devices;  // likewise
  std::uint64_t errors = 0;
  Origin origin = Origin::kUser;
  Action action = Action::kNone;  // the gravest that any of its errors calls for
  std::int8_t demand = -1;        // the latest that any of its errors states; 0 once it is withdrawn
  bool restarted_since = false;   // the host rebooted or loaded its driver again

  bool Has(std::uint32_t xid) const;
  std::vector<std::string> Labels() const;  // of the chain
  // The GPU is unusable until someone acts.
  bool Blocks() const { return action >= Action::kResetGpu; }
};

// In the order of `errors`.
std::vector<Incident> FindIncidents(const std::vector<GpuError>& errors, const KernelLog& log);

// What became of uncorrectable memory errors.
struct MemoryRecovery {
  std::uint64_t incidents = 0;
  std::uint64_t remapped = 0;
  std::uint64_t remap_failed = 0;
  std::uint64_t contained = 0;
  std::uint64_t uncontained = 0;
  std::uint64_t recovered = 0;  // remapped or contained, and neither step failed
};
MemoryRecovery FollowMemoryRecovery(const std::vector<Incident>& incidents);

}  // namespace gputriage::faults
