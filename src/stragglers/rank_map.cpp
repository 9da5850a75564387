#include "stragglers/rank_map.h"

namespace gputriage::stragglers {

void PlaceWorkers(const RankMap& map, JobAnalysis& job) {
  for (Worker& worker : job.workers) {
    const auto place = map.find(worker.rank);
    if (place == map.end()) continue;
    worker.host = place->second.host;
    if (place->second.gpu) worker.gpu = {.index = place->second.gpu};
    job.placed_by_map = true;
  }
}

}  // namespace gputriage::stragglers
