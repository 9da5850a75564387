#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "io/input.h"
#include "model/records.h"

namespace gputriage::sources {

// The start or the end of an outage. Either way, its time is in `outage.start`.
struct FaultEvent {
  Outage outage;
  bool is_start = false;
};

// True for "fault_start" or "down", false for "fault_end" or "up", and nothing for other words.
std::optional<bool> MarksStart(std::string_view word);

// An end closes its node's oldest open fault of the same kind. Failing that, it closes the only one that is open, or
// all of them when it has no category.
std::vector<Outage> PairEvents(std::vector<FaultEvent> events, io::Input& input);

// Nothing for a time that is negative or beyond a century.
std::optional<TimeNs> TimeFromStart(double count, double unit_s);

}  // namespace gputriage::sources
