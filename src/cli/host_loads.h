#pragma once

#include <vector>

#include "clocks/host_load.h"
#include "telemetry/digest.h"

namespace gputriage::cli {

// For the hosts whose logs have dates. Edges are as exact as the digest's buckets are short.
std::vector<clocks::HostLoad> HostLoads(const telemetry::Fleet& fleet);

}  // namespace gputriage::cli
