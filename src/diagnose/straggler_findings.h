#pragma once

#include <vector>

#include "model/finding.h"
#include "stragglers/job_analysis.h"

namespace gputriage::diagnose {

// Ends the first sentence of a slow job's message. The joins add the cost and the cause there.
inline constexpr std::string_view kEndOfSlowdown = " as it could";

// At most one finding for a job, under its likeliest cause, so that its lost hours count once.
Check CheckStragglers(const std::vector<stragglers::JobAnalysis>& jobs, std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
