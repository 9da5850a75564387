#pragma once

#include <string>
#include <vector>

#include "model/interval.h"

namespace gputriage::clocks {

// What one host's dated telemetry shows that other records can show too. Each list is in order of time.
struct HostLoad {
  std::string host;  // as the fault records spell it
  std::vector<Interval> observed;
  std::vector<std::vector<Interval>> at_work;  // for each GPU: utilisation of 5% or more, or memory in use
  std::vector<TimeNs> changes;    // where the work never pauses: a GPU's memory or power moved to a new level
  std::vector<Interval> outages;  // a GPU or the host fell silent
  double pace_s = 0;              // how far any of these ends may be from the truth
};

}  // namespace gputriage::clocks
