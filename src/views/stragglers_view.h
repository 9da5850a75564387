#pragma once

#include <vector>

#include "report/view.h"
#include "stragglers/job_analysis.h"

namespace gputriage::views {

// `jobs` is not empty, and has the worst first.
report::View StragglersView(const std::vector<stragglers::JobAnalysis>& jobs);

}  // namespace gputriage::views
