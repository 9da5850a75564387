#pragma once

#include "stragglers/job_analysis.h"
#include "stragglers/operations/job_costs.h"

namespace gputriage::stragglers::operations {

// The user's own what-if. Throws UsageError for a rank, stage or type that the job lacks.
FixResult TryFix(const JobModel& model, const JobCosts& costs, const JobAnalysis& job, const FixRequest& request);

}  // namespace gputriage::stragglers::operations
