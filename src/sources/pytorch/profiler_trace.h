#pragma once

#include "io/input.h"
#include "stragglers/profiler/rank_trace.h"

namespace gputriage::sources {

bool IsProfilerTrace(std::string_view head, const io::ReadOptions& options);

// A kernel whose name contains one of `extra_comm_patterns` counts as communication, beside NCCL's, RCCL's and vLLM's.
stragglers::RankTrace ReadRankTrace(io::Input& input, const std::vector<std::string>& extra_comm_patterns);

// Gives a trace that has relative times and no base the base that all the others share.
void ShareTimeBase(std::vector<stragglers::RankTrace>& traces);

}  // namespace gputriage::sources
