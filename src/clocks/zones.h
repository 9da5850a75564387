#pragma once

#include <vector>

#include "base/time_zone.h"
#include "model/interval.h"

namespace gputriage::clocks {

// One for each way in which the tz database's zones behave during `period`, the likelier first. A zone that keeps one
// offset throughout is given as that offset. Empty on a system without the database.
std::vector<TimeZone> ZonesDuring(Interval period);

}  // namespace gputriage::clocks
