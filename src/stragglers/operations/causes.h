#pragma once

#include <vector>

#include "stragglers/job_analysis.h"
#include "stragglers/operations/job_costs.h"

namespace gputriage::stragglers::operations {

// Why a job straggles, likeliest first. `job` is as MeasureJob left it, with its correlations.
std::vector<Cause> FindCauses(const JobModel& model, const JobCosts& costs, std::vector<Microbatches> passes,
                              const JobAnalysis& job);

}  // namespace gputriage::stragglers::operations
