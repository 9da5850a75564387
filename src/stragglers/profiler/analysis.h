#pragma once

#include <vector>

#include "stragglers/job_analysis.h"
#include "stragglers/profiler/rank_trace.h"

namespace gputriage::stragglers {

// The what-if analysis of one job's PyTorch profiler traces, one for each rank and profiling window, in any order.
// Traces that cannot support an answer give an inconclusive verdict with the reason. The job's name is left empty.
JobAnalysis AnalyseProfiles(std::vector<RankTrace> traces, const AnalysisOptions& options);

}  // namespace gputriage::stragglers
