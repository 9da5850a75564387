#pragma once

#include <map>
#include <string>
#include <vector>

#include "ingest/input_files.h"

namespace gputriage::ingest {

// The N of each card's /dev/nvidiaN, by UUID, where the start of a telemetry file gives it.
std::map<std::string, int> ReadMinorNumbers(const std::vector<InputFile>& files);

}  // namespace gputriage::ingest
