#pragma once

#include "stragglers/profiler/window.h"

namespace gputriage::stragglers::profiler {

// Rank, host and GPU, with the DP rank and stage where the process groups' descriptions give them.
Worker DescribeWorker(const RankTrace& trace);

// For each worker, the number of its peer set: the workers of one stage that run the same series of collectives.
std::vector<int> FindPeerSets(const Window& window, const std::vector<Worker>& workers);

// Adds the window's waiting in blocking collectives to the workers' totals.
void AddWaits(const Window& window, std::vector<Worker>& workers);

}  // namespace gputriage::stragglers::profiler
