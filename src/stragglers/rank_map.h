#pragma once

#include <map>

#include "io/input.h"
#include "stragglers/job_analysis.h"

namespace gputriage::stragglers {

struct RankPlace {
  std::string host;
  std::optional<int> gpu;
};
using RankMap = std::map<int, RankPlace>;

// A table with the columns rank and host, and perhaps gpu.
bool IsRankMap(std::string_view head, const io::ReadOptions& options);
RankMap ReadRankMap(io::Input& input);

// The map wins over the trace, whose device numbers CUDA_VISIBLE_DEVICES may have changed.
void PlaceWorkers(const RankMap& map, JobAnalysis& job);

}  // namespace gputriage::stragglers
