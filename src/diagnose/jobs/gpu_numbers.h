#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/records.h"
#include "telemetry/digest.h"

namespace gputriage::diagnose {

// Whether any record names a GPU only by Slurm's number.
bool HasGpuNumbers(const JobTable& jobs);

// The hosts on which Slurm's numbers are not nvidia-smi's indexes.
struct Renumbering {
  std::vector<std::string> by_minor;   // they are those of the device files
  std::vector<std::string> set_aside;  // it cannot be told what they mean
};

// Slurm numbers GPUs as nvidia-smi does, or by their device files, and its records do not say which. This turns the
// numbers into indexes, or forgets them, by what the load shows. `minors` has the device files' numbers by UUID.
Renumbering SettleGpuNumbers(const telemetry::Fleet& fleet, const std::map<std::string, int>& minors,
                             FaultRecords& records);

}  // namespace gputriage::diagnose
