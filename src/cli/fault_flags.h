#pragma once

#include "cli/command.h"
#include "model/records.h"

namespace gputriage::cli {

// What `faults` and `diagnose` both need to know.
FlagGroup FleetFlags();

FaultOptions ReadFaultFlags(const Arguments& arguments);
std::optional<int> ReadYearFlag(const Arguments& arguments);

}  // namespace gputriage::cli
