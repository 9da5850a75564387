#pragma once

#include <vector>

#include "model/finding.h"
#include "stragglers/job_analysis.h"

namespace gputriage::diagnose {

// Nothing for a job that is neither slow nor hung.
std::optional<Finding> StragglerFinding(const stragglers::JobAnalysis& job);

Check StragglerCheck(const std::vector<stragglers::JobAnalysis>& jobs);

// At most one finding for a job, under its likeliest cause, so that its lost hours count once.
Check CheckStragglers(const std::vector<stragglers::JobAnalysis>& jobs, std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
