#pragma once

#include <bitset>
#include <cstdint>
#include <span>
#include <vector>

#include "clocks/host_load.h"
#include "model/records.h"

namespace gputriage::clocks {

// Offsets count quarter hours, as all zones do, up to 14 hours either way.
inline constexpr TimeNs kStepNs = kNsPerHour / 4;
inline constexpr int kStepsPerHour = 4;
inline constexpr int kMostSteps = 14 * kStepsPerHour;
// A clock that is simply wrong is looked for in as many minutes.
inline constexpr TimeNs kSlipStepNs = kNsPerHour / 60;

class OffsetSet {
 public:
  void Add(int steps) { bits_.set(Place(steps)); }
  bool Has(int steps) const { return steps >= -kMostSteps && steps <= kMostSteps && bits_[Place(steps)]; }
  std::size_t Size() const { return bits_.count(); }

 private:
  static std::size_t Place(int steps) { return static_cast<unsigned>(steps + kMostSteps); }

  std::bitset<2 * kMostSteps + 1> bits_;
};

enum class MarkKind : std::uint8_t { kJobStart, kJobEnd, kFault };

// A moment in one source that should have left a trace in another. An offset is how far the other's clock is ahead.
struct Mark {
  TimeNs time = 0;
  std::uint32_t host = 0;
  MarkKind kind = MarkKind::kFault;
  double chance = 0;  // of a hit at an offset that is wrong
  OffsetSet seen;     // the other source covers that moment
  OffsetSet hits;     // it has the trace there
  OffsetSet strays;   // hits that agreeing clocks could not explain: work outside any job, a failure before its cause
  OffsetSet prompt;   // hits that no hang can have delayed: a node's failure
  OffsetSet spills;   // the job's work would go on outside it
};

// Each gives a bounded sample in order of time. What happened on many hosts at once is one mark. Where all but a few
// hit at an offset of zero, no other offset is tried.

// Jobs' starts and ends against the edges of the load, and nodes' outages against silence.
std::vector<Mark> MarkJobsInTelemetry(const FaultRecords& records, std::span<const HostLoad> loads,
                                      TimeNs step_ns = kStepNs);
// GPU errors against jobs' failures and nodes' outages.
std::vector<Mark> MarkLogsInJobs(const FaultRecords& records, TimeNs step_ns = kStepNs);
// GPU errors against the start of a silence, and restarts against its end.
std::vector<Mark> MarkLogsInTelemetry(const FaultRecords& records, std::span<const HostLoad> loads);

// How many starts and ends of jobs lie within their hosts' telemetry.
std::size_t CountJobEdgesSeen(const FaultRecords& records, std::span<const HostLoad> loads);

}  // namespace gputriage::clocks
