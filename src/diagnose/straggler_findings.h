#pragma once

#include <vector>

#include "base/finding.h"
#include "stragglers/job_analysis.h"

namespace gputriage::diagnose {

// At most one finding for a job, under its likeliest cause, so that its lost hours count once.
std::optional<Finding> StragglerFinding(const stragglers::JobAnalysis& job);

Check CheckStragglers(const std::vector<stragglers::JobAnalysis>& jobs, std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
