#pragma once

#include <string_view>
#include <vector>

#include "energy/serving/calibration/measurement.h"
#include "io/input.h"

namespace gputriage::serving {

// A per-iteration sweep, a serving table or a prefill power table.
bool IsMeasurementTable(std::string_view head, const io::ReadOptions& options);
std::vector<Measurement> ReadMeasurementTable(io::Input& input);

}  // namespace gputriage::serving
