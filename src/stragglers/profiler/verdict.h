#pragma once

#include "stragglers/profiler/model.h"

namespace gputriage::stragglers::profiler {

// Sets the verdict and its causes from the measured slowdowns. A job is healthy only if no straggler could be hiding.
void Judge(const Model& model, JobAnalysis& analysis);

}  // namespace gputriage::stragglers::profiler
