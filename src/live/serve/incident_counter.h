#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "faults/analysis/incidents.h"

namespace gputriage::live {

// Of an incident's cause.
struct IncidentLabels {
  std::string origin;
  std::string code;
  std::string gpu;  // empty for a switch, or a GPU that the driver does not list

  auto operator<=>(const IncidentLabels&) const = default;
};
using IncidentCounts = std::map<IncidentLabels, std::uint64_t>;

// Counts each incident once, though every analysis finds all those of its window again. One that later turns out to
// have a graver cause is counted under that too.
class IncidentCounter {
 public:
  explicit IncidentCounter(TimeNs since) : counted_until_(since) {}

  const IncidentCounts& Count(const std::vector<faults::Incident>& incidents, const KernelLog& log, TimeNs now);
  // The clock was set forward by this much.
  void Shift(TimeNs step_ns) { counted_until_ += step_ns; }

 private:
  TimeNs counted_until_;
  IncidentCounts counts_;
};

}  // namespace gputriage::live
