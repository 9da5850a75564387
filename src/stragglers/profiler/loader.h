#pragma once

#include <optional>
#include <vector>

#include "stragglers/job_analysis.h"
#include "stragglers/profiler/model.h"

namespace gputriage::stragglers::profiler {

// Sets each worker's time in the data loader.
void MeasureLoaders(const Model& model, std::vector<Worker>& workers);

// The wait for data that all ranks share, if it is notable. Comparing ranks with each other cannot show it.
std::optional<Cause> SharedLoaderCause(const JobAnalysis& analysis);

}  // namespace gputriage::stragglers::profiler
