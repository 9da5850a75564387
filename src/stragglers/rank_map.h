#pragma once

#include <map>

#include "stragglers/job_analysis.h"

namespace gputriage::stragglers {

struct RankPlace {
  std::string host;
  std::optional<int> gpu;
};
using RankMap = std::map<int, RankPlace>;

// The map wins over the trace, whose device numbers CUDA_VISIBLE_DEVICES may have changed.
void PlaceWorkers(const RankMap& map, JobAnalysis& job);

}  // namespace gputriage::stragglers
