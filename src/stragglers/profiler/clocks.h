#pragma once

#include "stragglers/profiler/window.h"

namespace gputriage::stragglers::profiler {

// Sets each rank's clock offset, then checks the match of the collectives. Throws CannotTell if it is impossible.
void AlignClocks(Window& window, JobAnalysis& analysis);

// Whether all members were inside the collective at one moment, allowing for the error of the clocks.
bool MembersMeet(const Window& window, const Collective& collective);

}  // namespace gputriage::stragglers::profiler
