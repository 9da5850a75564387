#pragma once

#include <string>
#include <vector>

#include "model/records.h"
#include "telemetry/digest.h"

namespace gputriage::diagnose {

// Where Slurm runs in Kubernetes, each of its nodes is a pod that takes GPUs for Slurm's jobs. Such a pod loses its
// GPUs, and the jobs that ran in it move to its machine. Returns those pods.
std::vector<std::string> UnwrapSlurmPods(const telemetry::Fleet& fleet, FaultRecords& records);

}  // namespace gputriage::diagnose
