#include "faults/spares_replay.h"

#include <algorithm>
#include <deque>
#include <numeric>

#include "base/random.h"

namespace gputriage::faults {
namespace {

constexpr int kStarts = 2000;
constexpr std::size_t kMostPlacements = 400;
constexpr std::size_t kFewestPlacements = 8;
constexpr std::size_t kChangesInAll = 2'000'000;

// How often each of the first `nodes` of the fleet is in the job, by selection sampling.
std::vector<int> Place(std::size_t nodes, int fleet_nodes, int job_nodes, Random& random) {
  std::vector<int> copies(nodes, job_nodes / fleet_nodes);
  auto wanted = static_cast<std::uint64_t>(job_nodes % fleet_nodes);
  for (std::size_t node = 0; node < nodes; ++node) {
    if (random.Below(static_cast<std::uint64_t>(fleet_nodes) - node) >= wanted) continue;
    ++copies[node];
    --wanted;
  }
  return copies;
}

// Counts the highest level that a job meets, for starts spread evenly over the history.
void CountPeaks(const std::vector<DownLevel>& levels, TimeNs duration, std::vector<double>& peaks) {
  const TimeNs since = levels.front().span.from;
  const auto slack = static_cast<double>(levels.back().span.until - since - duration);
  std::deque<DownLevel> falling;
  std::size_t next = 0;
  for (int i = 0; i < kStarts; ++i) {
    const TimeNs start = since + static_cast<TimeNs>(slack * (i + 0.5) / kStarts);
    for (; next < levels.size() && levels[next].span.from < start + duration; ++next) {
      while (!falling.empty() && falling.back().down <= levels[next].down) falling.pop_back();
      falling.push_back(levels[next]);
    }
    while (falling.front().span.until <= start) falling.pop_front();
    const auto peak = static_cast<std::size_t>(falling.front().down);
    peaks.resize(std::max(peaks.size(), peak + 1));
    ++peaks[peak];
  }
}

}  // namespace

HistoryReplay::HistoryReplay(const Downtime& downtime, int fleet_nodes, int job_nodes, double duration_s) {
  const TimeNs window = downtime.until - downtime.since;
  const TimeNs duration =
      duration_s < ToSeconds(window) ? std::clamp<TimeNs>(FromSeconds(duration_s), 1, window) : window;
  std::size_t nodes = 0;
  for (const DownChange& change : downtime.changes) nodes = std::max<std::size_t>(nodes, change.node + 1);
  const std::size_t placements =
      job_nodes % fleet_nodes == 0
          ? 1
          : std::clamp(kChangesInAll / (downtime.changes.size() + 1), kFewestPlacements, kMostPlacements);
  Random random(1);
  for (std::size_t placement = 0; placement < placements; ++placement) {
    const std::vector<DownLevel> levels = downtime.Levels(Place(nodes, fleet_nodes, job_nodes, random));
    CountPeaks(levels, duration, peak_share_);
    levels_.insert(levels_.end(), levels.begin(), levels.end());
  }
  for (double& share : peak_share_) share /= static_cast<double>(placements * kStarts);
}

double HistoryReplay::ShareShort(int spares) const {
  const auto enough = std::min(std::ssize(peak_share_), std::ptrdiff_t{spares} + 1);
  return std::accumulate(peak_share_.begin() + enough, peak_share_.end(), 0.0);
}

int HistoryReplay::SparesNeverShort(double confidence) const {
  std::size_t spares = peak_share_.size() - 1;
  for (double short_share = 0; spares > 0; --spares) {
    short_share += peak_share_[spares];
    if (short_share > 1 - confidence) break;
  }
  return static_cast<int>(spares);
}

int HistoryReplay::SparesForShareOfTime(double share) const { return DownQuantile(levels_, share); }

}  // namespace gputriage::faults
