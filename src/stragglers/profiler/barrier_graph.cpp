#include <algorithm>
#include <map>

#include "stragglers/profiler/graph.h"

namespace gputriage::stragglers::profiler {
namespace {

// The communication at whose recorded end a rank's replay begins: the last of the first step, so that only whole steps
// are replayed, or the very first if there is no other step.
std::size_t Beginning(const RankWindow& rank, int first_step) {
  const auto before =
      std::ranges::count_if(rank.communications, [&](const Communication& c) { return c.step < first_step; });
  return before > 0 ? before - 1 : 0;
}

void AddRank(const RankWindow& rank, std::uint32_t worker, Graph& graph) {
  std::vector<CommunicationNodes>& added = graph.communications.emplace_back(rank.communications.size());
  const std::size_t beginning = Beginning(rank, graph.first_step);
  NodeId previous = graph.Add({.worker = worker}, rank.communications[beginning].end - rank.clock_offset, {});
  // Collectives can overlap. Each follows the start of the one before, and the ends of those that had finished.
  std::multimap<TimeNs, NodeId> running;
  for (std::size_t index = beginning + 1; index < rank.communications.size(); ++index) {
    const Communication& communication = rank.communications[index];
    std::vector<NodeId> before{previous};
    while (!running.empty() && running.begin()->first <= communication.start) {
      before.push_back(running.extract(running.begin()).mapped());
    }
    Node node{
        .worker = worker, .segment = static_cast<std::uint32_t>(index), .step = communication.step, .kind = kHost};
    previous = graph.Add(node, communication.start - rank.clock_offset, before);
    node.kind = kTransfer;
    node.ends_work = true;
    const NodeId end = graph.Add(node, communication.end - rank.clock_offset, {previous});
    running.emplace(communication.end, end);
    added[index] = {previous, end};
    graph.bars.push_back({end, communication.operation});
  }
}

}  // namespace

Graph BuildBarrierGraph(const Window& window) {
  Graph graph;
  graph.first_step = window.step_numbers.size() > 1 ? 1 : 0;
  graph.origin = std::numeric_limits<TimeNs>::min();
  for (std::size_t worker = 0; worker < window.ranks.size(); ++worker) {
    graph.origin = std::max(graph.origin, window.End({worker, Beginning(window.ranks[worker], graph.first_step)}));
  }
  for (std::uint32_t worker = 0; worker < window.ranks.size(); ++worker) AddRank(window.ranks[worker], worker, graph);
  graph.Finish(window);
  return graph;
}

}  // namespace gputriage::stragglers::profiler
