#pragma once

#include "model/records.h"
#include "telemetry/digest.h"

namespace gputriage::diagnose {

// Tells each job and pod which GPUs the telemetry's labels give it, and adds those that no record has.
void AddLabelledJobs(const telemetry::Fleet& fleet, FaultRecords& records);

}  // namespace gputriage::diagnose
