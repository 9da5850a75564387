#include "stragglers/operations/slow_workers.h"

#include <algorithm>
#include <cmath>

#include "stats/descriptive.h"

namespace gputriage::stragglers::operations {
namespace {

constexpr double kLeastRatio = 1.05;
// Beyond the largest deviation that chance gives among so many workers. Wide, as sequence lengths have a long tail.
constexpr double kSpareStandardErrors = 3;

struct Pace {
  double mean_s = 0;  // of a microbatch's two passes
  double deviation_s = 0;
  double count = 0;
};

Pace PaceOf(const Microbatches& passes) {
  std::vector<double> both_s = passes.forward_s;
  for (std::size_t i = 0; i < both_s.size(); ++i) both_s[i] += passes.backward_s[i];
  return {stats::Mean(both_s), both_s.size() > 1 ? stats::StandardDeviation(both_s) : 0,
          static_cast<double>(both_s.size())};
}

void FindAmong(const std::vector<int>& peers, const std::vector<Microbatches>& workers, std::vector<SlowWorker>& slow) {
  std::vector<Pace> paces;
  std::vector<double> means_s, deviations_s;
  for (const int worker : peers) {
    paces.push_back(PaceOf(workers[worker]));
    means_s.push_back(paces.back().mean_s);
    deviations_s.push_back(paces.back().deviation_s);
  }
  const double usual_s = stats::LowMedian(means_s);
  const double deviation_s = stats::LowMedian(deviations_s);
  const double errors = std::sqrt(2 * std::log(static_cast<double>(workers.size()))) + kSpareStandardErrors;
  for (std::size_t i = 0; i < peers.size(); ++i) {
    const double chance_s = errors * deviation_s / std::sqrt(paces[i].count);
    // One microbatch says nothing about its own luck.
    if (usual_s > 0 && paces[i].count > 1 && means_s[i] >= std::max(kLeastRatio * usual_s, usual_s + chance_s)) {
      slow.push_back({peers[i], means_s[i] / usual_s});
    }
  }
}

}  // namespace

std::vector<SlowWorker> FindSlowWorkers(const JobShape& shape, const std::vector<Microbatches>& workers) {
  const bool one_pipeline = shape.dp_ranks == 1;
  std::vector<std::vector<int>> peer_groups(one_pipeline ? 1 : shape.stages);
  for (int worker = 0; worker < shape.Workers(); ++worker) peer_groups[worker % peer_groups.size()].push_back(worker);
  std::vector<SlowWorker> slow;
  for (const auto& peers : peer_groups) FindAmong(peers, workers, slow);
  // The loss layer is the likelier reason.
  if (one_pipeline) std::erase_if(slow, [&](const SlowWorker& one) { return one.worker == shape.stages - 1; });
  std::ranges::stable_sort(slow, std::greater(), &SlowWorker::ratio);
  return slow;
}

}  // namespace gputriage::stragglers::operations
