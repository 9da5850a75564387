#pragma once

#include "stragglers/profiler/model.h"

namespace gputriage::stragglers::profiler {

// Why a straggling job is slow, with the greatest gain first. Needs the slowdowns in `analysis`.
std::vector<Cause> FindCauses(const Model& model, const JobAnalysis& analysis);

}  // namespace gputriage::stragglers::profiler
