#include "stragglers/profiler/graph.h"

#include <algorithm>

#include "stragglers/profiler/clocks.h"

namespace gputriage::stragglers::profiler {
namespace {

// 0 for a node without predecessors.
double Latest(std::span<const NodeId> nodes, const std::vector<double>& times_s) {
  double latest_s = nodes.empty() ? 0 : times_s[nodes.front()];
  for (const NodeId node : nodes) latest_s = std::max(latest_s, times_s[node]);
  return latest_s;
}

}  // namespace

NodeId Graph::Add(Node node, TimeNs time, std::span<const NodeId> predecessors) {
  node.recorded_s = static_cast<double>(time - origin) / 1e9;
  nodes.push_back(node);
  std::ranges::copy_if(predecessors, std::back_inserter(predecessors_), [](NodeId id) { return id != kNoNode; });
  first_predecessor_.push_back(predecessors_.size());
  return static_cast<NodeId>(nodes.size() - 1);
}

std::span<const NodeId> Graph::Predecessors(NodeId node) const {
  return {predecessors_.data() + first_predecessor_[node], predecessors_.data() + first_predecessor_[node + 1]};
}

// A chain of nodes stands for "the first n members have joined". In a blocking collective every end follows the last
// of them. In any other, a member can have waited only for those who joined before it finished.
void Graph::Join(const Window& window, const Collective& collective) {
  const auto nodes_of = [&](Member member) { return communications[member.worker][member.index]; };
  std::vector<Member> members = collective.members;
  std::erase_if(members, [&](Member member) { return nodes_of(member).start == kNoNode; });
  if (members.size() < 2) return;
  std::ranges::sort(members, {}, [&](Member member) { return window.Start(member); });
  std::vector<NodeId> joined;
  for (const Member member : members) {
    const NodeId earlier = joined.empty() ? kNoNode : joined.back();
    joined.push_back(Add({}, window.Start(member), {earlier, nodes_of(member).start}));
  }
  const bool blocking = window.At(members.front()).pattern == Pattern::kBlocking && MembersMeet(window, collective);
  for (const Member member : members) {
    const auto too_late = blocking ? members.end()
                                   : std::ranges::upper_bound(members, window.End(member), {},
                                                              [&](Member other) { return window.Start(other); });
    if (too_late == members.begin()) continue;
    predecessors_[first_predecessor_[nodes_of(member).end]] = joined[too_late - members.begin() - 1];
  }
}

// Depth first, with a stack of its own because chains are millions of nodes long.
void Graph::Order() {
  enum class State : std::uint8_t { kNew, kOpen, kDone };
  std::vector<State> states(nodes.size(), State::kNew);
  std::vector<NodeId> stack;
  order_.reserve(nodes.size());
  for (NodeId root = 0; root < nodes.size(); ++root) {
    if (states[root] == State::kNew) stack.push_back(root);
    while (!stack.empty()) {
      const NodeId node = stack.back();
      states[node] = State::kOpen;
      const std::span<const NodeId> before = Predecessors(node);
      const auto next = std::ranges::find_if(before, [&](NodeId id) { return states[id] != State::kDone; });
      if (next == before.end()) {
        states[node] = State::kDone;
        order_.push_back(node);
        stack.pop_back();
      } else if (states[*next] == State::kOpen) {
        throw CannotTell("The matched collectives wait for each other in a circle, so the match must be wrong.");
      } else {
        stack.push_back(*next);
      }
    }
  }
}

void Graph::Finish(const Window& window) {
  step_count_ = window.step_numbers.size();
  for (const Collective& collective : window.collectives) Join(window, collective);
  Order();
  const std::vector<double> recorded_s = RecordedTimes();
  for (NodeId id = 0; id < nodes.size(); ++id)
    nodes[id].cost_s.fill(recorded_s[id] - Latest(Predecessors(id), recorded_s));
}

std::vector<double> Graph::Replay(const Plan& plan) const {
  std::vector<double> times_s(nodes.size());
  for (const NodeId id : order_) {
    const Node& node = nodes[id];
    const WorkerPlan& worker = plan[node.worker];
    const double cost_s = node.cost_s[worker.costing[node.kind]];
    times_s[id] = Latest(Predecessors(id), times_s) + cost_s * worker.scale[node.kind];
  }
  return times_s;
}

std::vector<double> Graph::RecordedTimes() const {
  std::vector<double> times_s(nodes.size());
  std::ranges::transform(nodes, times_s.begin(), &Node::recorded_s);
  return times_s;
}

std::vector<double> Graph::StepLengths(const std::vector<double>& times_s) const {
  std::vector<double> ends_s(step_count_);
  for (NodeId id = 0; id < nodes.size(); ++id) {
    if (nodes[id].ends_work) ends_s[nodes[id].step] = std::max(ends_s[nodes[id].step], times_s[id]);
  }
  std::vector<double> lengths_s;
  double previous_s = 0;
  for (std::size_t step = first_step; step < step_count_; ++step) {
    lengths_s.push_back(std::max(ends_s[step] - previous_s, 0.0));
    previous_s += lengths_s.back();
  }
  return lengths_s;
}

}  // namespace gputriage::stragglers::profiler
