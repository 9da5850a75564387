#pragma once

#include <vector>

#include "clocks/host_load.h"
#include "model/records.h"
#include "telemetry/digest.h"

namespace gputriage::cli {

// Of a sample of the hosts that have dated telemetry and other records, since each takes a pass over its readings.
std::vector<clocks::HostLoad> HostLoads(const telemetry::Fleet& fleet, const FaultRecords& records);

}  // namespace gputriage::cli
