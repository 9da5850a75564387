#pragma once

#include <string>
#include <vector>

#include "ingest/input_files.h"

namespace gputriage::ingest {

// What the start of a telemetry file shows of one host.
struct HostHead {
  std::string host;                // empty where the data names none
  std::vector<GpuIdentity> cards;  // the first in each slot, of those with a UUID or serial
  TimeNs first_time = 0;           // of the file's first sample
};

// Reads io::kProbeBytes at most. Nothing for a file that names no card there.
std::vector<HostHead> ReadHostHeads(const InputFile& file);

// By PCI address, else index. False where the two give neither in common.
bool InSameSlot(const GpuIdentity& a, const GpuIdentity& b);

}  // namespace gputriage::ingest
