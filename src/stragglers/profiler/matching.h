#pragma once

#include "stragglers/profiler/window.h"

namespace gputriage::stragglers::profiler {

// The longest run of steps in which every collective was found on all its traced ranks. Throws CannotTell if none.
Window MatchCollectives(const TraceSet& traces, Method method, int world_size, std::vector<std::string>& warnings);

}  // namespace gputriage::stragglers::profiler
