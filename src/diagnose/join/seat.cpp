#include "diagnose/join/seat.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace gputriage::diagnose {

std::optional<Seat> FindSeat(const stragglers::JobAnalysis& traced, int rank, const Allocation* run,
                             const JobTable& table) {
  const auto worker = std::ranges::find(traced.workers, rank, &stragglers::Worker::rank);
  Seat seat;
  std::optional<int> first;
  if (worker != traced.workers.end() && !worker->host.empty()) {
    seat.host = worker->host;
    first = worker->gpu.index;
  } else if (run != nullptr && !run->nodes.empty() && traced.gpu_count > rank &&
             traced.gpu_count % run->nodes.size() == 0) {
    const int per_node = traced.gpu_count / static_cast<int>(run->nodes.size());
    seat.host = table.hosts[run->nodes[rank / per_node]];
    first = rank % per_node;
    seat.how =
        fmt::format("By the job's node list, with its ranks dealt out in order, rank {} ran on {}.", rank, seat.host);
  } else {
    return std::nullopt;
  }
  if (first) {
    // A tensor-parallel group takes neighbouring GPUs.
    seat.gpus.resize(std::max(1, traced.gpus_per_worker));
    std::iota(seat.gpus.begin(), seat.gpus.end(), *first - *first % static_cast<int>(seat.gpus.size()));
  }
  return seat;
}

}  // namespace gputriage::diagnose
