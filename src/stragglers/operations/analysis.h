#pragma once

#include <optional>

#include "stragglers/job_analysis.h"
#include "stragglers/operations/operation_trace.h"

namespace gputriage::stragglers {

// The what-if analysis of Lin et al. A trace that cannot be replayed is inconclusive, with the reason. Throws
// InputError when the description is of another job.
JobAnalysis AnalyseOperations(const OperationTrace& trace, const std::optional<JobDescription>& description,
                              const AnalysisOptions& options);

}  // namespace gputriage::stragglers
