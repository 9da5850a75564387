#pragma once

#include <optional>
#include <string>

#include "model/symptoms.h"
#include "model/thresholds.h"
#include "telemetry/digest.h"

namespace gputriage::telemetry {

// Nothing for AMD GPUs that do not report it: their logs may hold either of two sensors, which differ by much.
std::optional<SlowdownPoint> SlowdownPointOf(const DeviceDigest& gpu);

// The same for its memory, as reported or by its model.
std::optional<double> MemorySlowdownC(const DeviceDigest& gpu);
// From here on, its memory explains a low clock.
double HotMemoryC(const DeviceDigest& gpu);

}  // namespace gputriage::telemetry
