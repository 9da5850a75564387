#pragma once

#include <string>
#include <vector>

#include "model/records.h"
#include "telemetry/digest.h"

namespace gputriage::diagnose {

// Without their types, Slurm counts MIG slices as whole GPUs. This gives a job the sizes that the telemetry's labels
// show. On a host whose jobs hold far more GPUs than it has, the others lose their count. Returns those hosts.
std::vector<std::string> SizeSlices(const telemetry::Fleet& fleet, FaultRecords& records);

}  // namespace gputriage::diagnose
