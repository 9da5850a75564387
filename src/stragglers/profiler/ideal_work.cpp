#include <algorithm>
#include <map>

#include "stats/descriptive.h"
#include "stragglers/profiler/model.h"

namespace gputriage::stragglers::profiler {
namespace {

// One worker's work of one kind between two collectives. Sums are compared, so ranks may run different kernels.
struct Segment {
  double recorded_s = 0;
  std::size_t nodes = 0;
  double mean_s = 0;
  double median_s = 0;

  double Rescale(double cost_s, double target_s) const {
    if (nodes == 1) return target_s;
    return recorded_s > 0 ? cost_s * target_s / recorded_s : cost_s;
  }
};

using Segments = std::vector<std::vector<Segment>>;  // by worker

Segments SumSegments(const Graph& graph, Kind kind) {
  Segments segments;
  for (const auto& communications : graph.communications) segments.emplace_back(communications.size() + 1);
  for (const Node& node : graph.nodes) {
    if (node.kind != kind) continue;
    segments[node.worker][node.segment].recorded_s += node.cost_s[kRecorded];
    ++segments[node.worker][node.segment].nodes;
  }
  return segments;
}

// The workers and segments that do the same work: those of one peer set that end at the same place in the same step.
std::vector<std::vector<Member>> SameWork(const Window& window, const std::vector<int>& peer_sets) {
  std::map<std::array<int, 3>, std::vector<Member>> pools;
  for (std::size_t worker = 0; worker < window.ranks.size(); ++worker) {
    const std::vector<Communication>& communications = window.ranks[worker].communications;
    for (std::size_t index = 0; index < communications.size(); ++index) {
      pools[{peer_sets[worker], communications[index].step, communications[index].position}].push_back({worker, index});
    }
    pools[{peer_sets[worker], -1, -1}].push_back({worker, communications.size()});
  }
  std::vector<std::vector<Member>> lists;
  lists.reserve(pools.size());
  for (auto& [place, pool] : pools) lists.push_back(std::move(pool));
  return lists;
}

// Where half of the workers are slow, their median would be half as slow as they are. The faster half stands in for it.
std::size_t TypicalMembers(const std::vector<Member>& fastest_first, const std::vector<double>& totals_s) {
  constexpr double kClearlySlower = 1.15;
  const std::size_t half = fastest_first.size() / 2;
  const bool is_split =
      fastest_first.size() % 2 == 0 &&
      (half == 1 || totals_s[fastest_first[half].worker] > kClearlySlower * totals_s[fastest_first[half - 1].worker]);
  return is_split ? half : fastest_first.size();
}

void SetTargets(std::vector<Member> pool, const std::vector<double>& totals_s, Segments& segments) {
  std::ranges::stable_sort(pool, {}, [&](Member member) { return totals_s[member.worker]; });
  std::vector<double> sums_s;
  sums_s.reserve(pool.size());
  for (const Member member : pool) sums_s.push_back(segments[member.worker][member.index].recorded_s);
  const double mean_s = stats::Mean(sums_s);
  sums_s.resize(TypicalMembers(pool, totals_s));
  const double median_s = stats::Median(sums_s);
  for (const Member member : pool) {
    segments[member.worker][member.index].mean_s = mean_s;
    segments[member.worker][member.index].median_s = median_s;
  }
}

}  // namespace

void EvenOutWork(Model& model) {
  for (const Kind kind : {kHost, kGpu}) {
    std::vector<double> totals_s;
    for (const std::vector<double>& steps_s : model.Spent(kind, kRecorded)) totals_s.push_back(Sum(steps_s));
    for (std::size_t window = 0; window < model.windows.size(); ++window) {
      Segments segments = SumSegments(model.graphs[window], kind);
      for (const auto& pool : SameWork(model.windows[window], model.peer_sets)) SetTargets(pool, totals_s, segments);
      for (Node& node : model.graphs[window].nodes) {
        if (node.kind != kind) continue;
        const Segment& segment = segments[node.worker][node.segment];
        node.cost_s[kMeanIdeal] = segment.Rescale(node.cost_s[kRecorded], segment.mean_s);
        node.cost_s[kMedianIdeal] = segment.Rescale(node.cost_s[kRecorded], segment.median_s);
      }
    }
  }
}

}  // namespace gputriage::stragglers::profiler
