#pragma once

#include <string_view>

#include "diagnose/checks.h"
#include "telemetry/device_totals.h"

namespace gputriage::diagnose {

// What the thermal and the hardware check share: how long it lasted, how grave that is, and what it cost. `why` is
// kThermal or kHardware, and `predicate` reads like "was thermally throttled".
Verdict ExamineThrottling(const GpuFacts& gpu, telemetry::Throttle why, std::string_view kind,
                          std::string_view predicate);

// The share of the time, or 0 where it is not reported.
double ThrottledShare(const GpuFacts& gpu, telemetry::Throttle why);

}  // namespace gputriage::diagnose
