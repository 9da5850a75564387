#include <algorithm>
#include <map>

#include "stragglers/profiler/graph.h"

namespace gputriage::stragglers::profiler {
namespace {

// Work that starts this soon after work on another stream ended is taken to have waited for it.
constexpr TimeNs kHandOverNs = 50'000;
// A launch takes microseconds. A long one with this much work outstanding was held up by the driver's full queue.
constexpr TimeNs kBlockedLaunchNs = 100'000;
constexpr std::ptrdiff_t kFullQueue = 500;

struct Finished {
  TimeNs end = std::numeric_limits<TimeNs>::min();
  NodeId node = kNoNode;
};

Finished Later(Finished a, Finished b) { return b.end > a.end ? b : a; }

// The work launched so far on one stream.
struct Stream {
  std::vector<Finished> work;
  bool communicates = false;  // its latest work does

  auto FirstAfter(TimeNs time) const { return std::ranges::upper_bound(work, time, {}, &Finished::end); }
  Finished LastBy(TimeNs time) const {
    const auto after = FirstAfter(time);
    return after == work.begin() ? Finished{} : *(after - 1);
  }
};

// Adds one rank's host chain and GPU work, in launch order.
class RankBuilder {
 public:
  RankBuilder(const RankWindow& rank, std::uint32_t worker, Graph& graph)
      : rank_(rank), worker_(worker), graph_(graph), communications_(graph.communications.emplace_back()) {}

  // Returns the node at which the rank enters the window.
  NodeId Build(TimeNs entry_time) {
    const NodeId entry = Add(kFixed, entry_time, {});
    host_ = entry;
    auto launch = rank_.launches.begin();
    for (const HostCall& call : rank_.trace->host_calls) {
      if (!rank_.Covers(call.start)) continue;
      step_ = rank_.StepAt(call.start);
      host_ = Add(kHost, call.start, {host_});
      bool blocks = call.synchronises || WaitsForQueue(call);
      for (; launch != rank_.launches.end() && launch->call == &call; ++launch) {
        AddWork(*launch->work, call);
        blocks = blocks || (launch->work->is_device_to_host && launch->work->end <= call.end);
      }
      if (blocks) host_ = Add(kFixed, call.end, {host_, LastBy(call.end).node});
    }
    return entry;
  }

 private:
  NodeId Add(Kind kind, TimeNs time, std::initializer_list<NodeId> predecessors) {
    const Node node{.worker = worker_,
                    .segment = static_cast<std::uint32_t>(communications_.size()),
                    .step = step_,
                    .kind = kind,
                    .ends_work = kind == kGpu || kind == kTransfer};
    return graph_.Add(node, time - rank_.clock_offset, predecessors);
  }

  Finished LastBy(TimeNs time) const {
    Finished last;
    for (const auto& [number, stream] : streams_) last = Later(last, stream.LastBy(time));
    return last;
  }

  bool WaitsForQueue(const HostCall& call) const {
    if (call.end - call.start < kBlockedLaunchNs || LastBy(call.end).end < call.start) return false;
    std::ptrdiff_t outstanding = 0;
    for (const auto& [number, stream] : streams_) outstanding += stream.work.end() - stream.FirstAfter(call.start);
    return outstanding >= kFullQueue;
  }

  // Traces do not record which streams wait for which, so that is inferred from the times.
  void AddWork(const GpuWork& work, const HostCall& call) {
    Stream& own = streams_[work.stream];
    const Finished previous = own.work.empty() ? Finished{} : own.work.back();
    Finished other;
    Finished input;  // what a collective sends was computed on another stream
    for (const auto& [number, stream] : streams_) {
      if (number == work.stream) continue;
      const Finished last = stream.LastBy(work.start);
      other = Later(other, last);
      if (work.is_communication && !stream.communicates) input = Later(input, last);
    }
    const bool handed_over = other.end >= work.start - kHandOverNs && other.end > std::max(previous.end, call.start);
    const NodeId start =
        Add(kFixed, work.start, {host_, previous.node, input.node, handed_over ? other.node : kNoNode});
    const NodeId end = Add(work.is_communication ? kTransfer : kGpu, work.end, {start});
    own.work.push_back({work.end, end});
    own.communicates = work.is_communication;
    if (work.is_communication) communications_.push_back({start, end});
    graph_.bars.push_back({end, rank_.trace->names[work.name], work.stream});
  }

  const RankWindow& rank_;
  std::uint32_t worker_;
  Graph& graph_;
  std::vector<CommunicationNodes>& communications_;
  std::map<int, Stream> streams_;
  NodeId host_ = kNoNode;
  int step_ = 0;
};

// A window's only step also holds the profiler's start-up, which differs from rank to rank, so there the time before
// the first call is not counted as work.
TimeNs EntryTime(const RankWindow& rank) {
  if (rank.step_starts.size() > 1) return rank.step_starts.front();
  return std::ranges::find_if(rank.trace->host_calls, [&](const HostCall& call) { return rank.Covers(call.start); })
      ->start;
}

}  // namespace

Graph BuildKernelGraph(const Window& window) {
  Graph graph;
  const auto entry_of = [](const RankWindow& rank) { return EntryTime(rank) - rank.clock_offset; };
  const TimeNs first_entry = entry_of(window.ranks.front());
  TimeNs later_by = 0;
  for (const RankWindow& rank : window.ranks) later_by += (entry_of(rank) - first_entry) / std::ssize(window.ranks);
  graph.origin = first_entry + later_by;

  std::vector<NodeId> entries;
  entries.reserve(window.ranks.size());
  for (std::uint32_t worker = 0; worker < window.ranks.size(); ++worker) {
    entries.push_back(RankBuilder(window.ranks[worker], worker, graph).Build(EntryTime(window.ranks[worker])));
  }
  graph.Finish(window);
  // Ranks start their profilers at different moments, which is no fault of the job: in every replay they enter
  // together.
  for (const NodeId entry : entries) graph.nodes[entry].cost_s.fill(0);
  return graph;
}

}  // namespace gputriage::stragglers::profiler
