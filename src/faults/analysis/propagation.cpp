#include "faults/analysis/propagation.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace gputriage::faults {

std::vector<PropagationEdge> TracePropagation(const std::vector<GpuError>& errors, double window_s) {
  // More successors than this in one window are a storm, whose order says nothing.
  constexpr std::size_t kMostSuccessors = 64;
  struct Tally {
    PropagationEdge edge;
    std::size_t counted_for = 0;  // the last error that was counted, plus one
  };
  std::map<Code, std::uint64_t> totals;
  std::map<std::tuple<Code, Code, bool>, Tally> tallies;
  for (std::size_t i = 0; i < errors.size(); ++i) {
    const GpuError& from = errors[i];
    if (from.clock == LogClock::kNone) continue;
    ++totals[from.code];
    for (std::size_t j = i + 1; j < std::min(errors.size(), i + 1 + kMostSuccessors); ++j) {
      const GpuError& to = errors[j];
      if (to.host != from.host || ToSeconds(to.first - from.first) > window_s) break;
      Tally& tally = tallies[{from.code, to.code, to.device == from.device}];
      if (std::exchange(tally.counted_for, i + 1) == i + 1) continue;
      ++tally.edge.followed;
      tally.edge.mean_delay_s +=
          (ToSeconds(to.first - from.first) - tally.edge.mean_delay_s) / static_cast<double>(tally.edge.followed);
    }
  }
  std::vector<PropagationEdge> edges;
  for (auto& [key, tally] : tallies) {
    std::tie(tally.edge.from, tally.edge.to, tally.edge.same_gpu) = key;
    tally.edge.total = totals[tally.edge.from];
    edges.push_back(tally.edge);
  }
  std::ranges::stable_sort(edges, std::greater(), &PropagationEdge::followed);
  return edges;
}

}  // namespace gputriage::faults
