#pragma once

#include "io/input.h"
#include "stragglers/operations/operation_trace.h"
#include "stragglers/rank_map.h"

namespace gputriage::sources {

bool IsOperationTrace(std::string_view head, const io::ReadOptions& options);
stragglers::OperationTrace ReadOperationTrace(io::Input& input);

bool IsJobDescription(std::string_view head, const io::ReadOptions& options);
stragglers::JobDescription ReadJobDescription(io::Input& input);

// A table with the columns rank and host, and perhaps gpu.
bool IsRankMap(std::string_view head, const io::ReadOptions& options);
stragglers::RankMap ReadRankMap(io::Input& input);

}  // namespace gputriage::sources
