#pragma once

#include <string>

#include "demo/training.h"

namespace gputriage::demo {

// One rank's steps as the PyTorch profiler exports them. Times are written relative to `base`.
std::string ProfilerTraceJson(const TracedRank& traced, int rank, int world_size, TimeNs base);

}  // namespace gputriage::demo
