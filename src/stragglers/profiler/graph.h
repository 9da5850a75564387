#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>

#include "stragglers/profiler/window.h"

namespace gputriage::stragglers::profiler {

using NodeId = std::uint32_t;
inline constexpr NodeId kNoNode = std::numeric_limits<NodeId>::max();

// What the time before a node was spent on. The first three can be evened out.
enum Kind : std::uint8_t { kHost, kGpu, kTransfer, kFixed };
inline constexpr std::array<std::string_view, 3> kKindNames{"host", "gpu", "transfer"};

enum Costing : std::uint8_t { kRecorded, kMeanIdeal, kMedianIdeal };

// A moment on one worker. It happens its cost after the latest of its predecessors.
struct Node {
  double recorded_s = 0;           // since the window's origin, on the common clock
  std::array<double, 3> cost_s{};  // by Costing
  std::uint32_t worker = 0;
  std::uint32_t segment = 0;  // the index of the worker's next communication
  int step = 0;
  Kind kind = kFixed;
  bool ends_work = false;  // a step is over when all such nodes of it are
};

// What a timeline draws.
struct Bar {
  NodeId end = 0;
  std::string_view name;
  std::optional<int> stream;
};

struct CommunicationNodes {
  NodeId start = kNoNode;  // both are kNoNode before the replay's beginning
  NodeId end = kNoNode;
};

// The costs that a replay gives one worker.
struct WorkerPlan {
  std::array<Costing, 4> costing{};         // by Kind
  std::array<double, 4> scale{1, 1, 1, 1};  // likewise
};
using Plan = std::vector<WorkerPlan>;

// The dependency graph of one window.
class Graph {
 public:
  std::vector<Node> nodes;
  std::vector<Bar> bars;
  std::vector<std::vector<CommunicationNodes>> communications;  // by worker
  TimeNs origin = 0;
  int first_step = 0;  // those before it only set the scene

  // Predecessors that are kNoNode are ignored.
  NodeId Add(Node node, TimeNs time, std::span<const NodeId> predecessors);
  NodeId Add(const Node& node, TimeNs time, std::initializer_list<NodeId> predecessors) {
    return Add(node, time, std::span(predecessors.begin(), predecessors.size()));
  }
  // Makes each communication's end follow its members' starts, orders the nodes and sets their recorded costs.
  // Throws CannotTell if there is a cycle.
  void Finish(const Window& window);

  std::vector<double> Replay(const Plan& plan) const;  // each node's time
  std::vector<double> RecordedTimes() const;
  std::vector<double> StepLengths(const std::vector<double>& times_s) const;

 private:
  std::span<const NodeId> Predecessors(NodeId node) const;
  void Join(const Window& window, const Collective& collective);
  void Order();

  std::vector<NodeId> predecessors_;
  std::vector<std::size_t> first_predecessor_{0};
  std::vector<NodeId> order_;
  std::size_t step_count_ = 0;
};

Graph BuildKernelGraph(const Window& window);
Graph BuildBarrierGraph(const Window& window);

}  // namespace gputriage::stragglers::profiler
