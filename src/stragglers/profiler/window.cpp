#include "stragglers/profiler/window.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <unordered_map>

#include "base/parallel.h"
#include "base/text.h"

namespace gputriage::stragglers::profiler {
namespace {

constexpr TimeNs kNever = std::numeric_limits<TimeNs>::max();

struct Operation {
  std::string_view spelling;  // in lower case, without underscores
  std::string_view name;
  Pattern pattern;
};

// The first whose spelling is part of the name applies. A SendRecv kernel that is not described further is taken for
// an all-to-all; the check of the match refuses it if it was not.
constexpr std::array<Operation, 14> kOperations{{
    {"allreduce", "all-reduce", Pattern::kBlocking},
    {"crossdevicereduce", "all-reduce", Pattern::kBlocking},
    {"allgather", "all-gather", Pattern::kBlocking},
    {"reducescatter", "reduce-scatter", Pattern::kBlocking},
    {"alltoall", "all-to-all", Pattern::kBlocking},
    {"sendrecv", "all-to-all", Pattern::kBlocking},
    {"barrier", "barrier", Pattern::kBlocking},
    {"broadcast", "broadcast", Pattern::kOneWay},
    {"reduce", "reduce", Pattern::kOneWay},
    {"gather", "gather", Pattern::kOneWay},
    {"scatter", "scatter", Pattern::kOneWay},
    {"send", "send", Pattern::kPointToPoint},
    {"recv", "receive", Pattern::kPointToPoint},
    {"coalesced", "batched transfer", Pattern::kPointToPoint},
}};

Operation Classify(std::string_view name) {
  std::string plain = ToLower(name.substr(0, name.find('(')));
  std::erase(plain, '_');
  for (const Operation& operation : kOperations) {
    if (Contains(plain, operation.spelling)) return operation;
  }
  return {"", "collective", Pattern::kBlocking};
}

TimeNs FirstEvent(const RankTrace& trace) {
  TimeNs first = kNever;
  if (!trace.host_calls.empty()) first = trace.host_calls.front().start;
  if (!trace.gloo_collectives.empty()) first = std::min(first, trace.gloo_collectives.front().start);
  return first;
}

std::vector<ProfilerStep> StepsOf(const RankTrace& trace) {
  if (!trace.steps.empty()) return trace.steps;
  return {{.number = 0, .start = FirstEvent(trace), .end = kNever}};
}

template <typename Event>
void AddCommunication(RankWindow& rank, const Event& event, TimeNs launched) {
  const RankTrace& trace = *rank.trace;
  const CollectiveArguments* arguments = event.arguments == kNoArguments ? nullptr : &trace.arguments[event.arguments];
  const Operation operation = Classify(trace.names[arguments && arguments->name != 0 ? arguments->name : event.name]);
  const int step = rank.StepAt(launched);
  const bool same_step = !rank.communications.empty() && rank.communications.back().step == step;
  const int position = same_step ? rank.communications.back().position + 1 : 0;
  rank.communications.push_back({event.start, event.end, operation.name, operation.pattern, arguments, step, position});
}

// GPU work belongs to the step of its launch call. Work whose call came before the profiler started has none.
void AddLaunches(RankWindow& rank) {
  std::unordered_map<std::int64_t, const HostCall*> calls;
  for (const HostCall& call : rank.trace->host_calls) {
    if (call.correlation != kNoCorrelation && rank.Covers(call.start)) calls.emplace(call.correlation, &call);
  }
  for (const GpuWork& work : rank.trace->gpu_work) {
    if (const auto call = calls.find(work.correlation); call != calls.end())
      rank.launches.push_back({call->second, &work});
  }
  std::ranges::stable_sort(rank.launches, {}, &Launch::call);
  for (const Launch& launch : rank.launches) {
    if (launch.work->is_communication) AddCommunication(rank, *launch.work, launch.call->start);
  }
}

void NumberWithinGroups(RankWindow& rank) {
  std::map<std::pair<int, NameId>, int> counts;
  for (Communication& communication : rank.communications) {
    communication.position_in_group =
        counts[{communication.step, communication.arguments ? communication.arguments->group : 0}]++;
  }
}

RankWindow CutRank(const RankTrace& trace, const std::vector<std::int64_t>& step_numbers, Method method) {
  RankWindow rank{.trace = &trace, .end = kNever};
  for (const ProfilerStep& step : StepsOf(trace)) {
    const std::size_t next = rank.step_starts.size();
    if (next == step_numbers.size()) {
      rank.end = step.start;
      break;
    }
    if (step.number == step_numbers[next]) rank.step_starts.push_back(step.start);
  }
  if (method == Method::kKernelReplay) {
    AddLaunches(rank);
  } else {
    for (const GlooCollective& collective : trace.gloo_collectives) {
      if (rank.Covers(collective.start)) AddCommunication(rank, collective, collective.start);
    }
  }
  NumberWithinGroups(rank);
  return rank;
}

// Traces whose step numbers overlap belong together.
std::vector<TraceSet> ClusterBySteps(const std::vector<RankTrace>& traces) {
  std::multimap<std::int64_t, const RankTrace*> by_first_step;
  for (const RankTrace& trace : traces) by_first_step.emplace(StepsOf(trace).front().number, &trace);
  std::vector<TraceSet> clusters;
  std::int64_t last_step = std::numeric_limits<std::int64_t>::min();
  for (const auto& [first_step, trace] : by_first_step) {
    if (clusters.empty() || first_step > last_step) clusters.emplace_back();
    clusters.back().push_back(trace);
    last_step = std::max(last_step, StepsOf(*trace).back().number);
  }
  return clusters;
}

// Where a rank has several traces of the same step numbers, the n-th of each rank belong together.
std::vector<TraceSet> SplitRepeats(TraceSet cluster) {
  std::ranges::sort(cluster, {}, [](const RankTrace* trace) { return std::pair(trace->rank, FirstEvent(*trace)); });
  std::vector<TraceSet> windows;
  std::size_t repeat = 0;
  for (std::size_t i = 0; i < cluster.size(); ++i) {
    const bool same_rank = i > 0 && cluster[i]->rank == cluster[i - 1]->rank;
    if (same_rank && FirstEvent(*cluster[i]) == FirstEvent(*cluster[i - 1])) continue;  // a copy
    repeat = same_rank ? repeat + 1 : 0;
    if (repeat == windows.size()) windows.emplace_back();
    windows[repeat].push_back(cluster[i]);
  }
  return windows;
}

}  // namespace

int RankWindow::StepAt(TimeNs time) const {
  return static_cast<int>(std::ranges::upper_bound(step_starts, time) - step_starts.begin()) - 1;
}

std::vector<TraceSet> SortIntoWindows(const std::vector<RankTrace>& traces, std::vector<std::string>& warnings) {
  std::vector<TraceSet> windows;
  for (const TraceSet& cluster : ClusterBySteps(traces)) {
    const std::vector<TraceSet> repeats = SplitRepeats(cluster);
    if (repeats.size() > 1) {
      warnings.push_back(
          fmt::format("{} and {} hold the same step numbers of one rank. They were taken as two windows "
                      "of one job; if they are different runs, give each its own folder.",
                      Printable(repeats[0].front()->path), Printable(repeats[1].front()->path)));
    }
    windows.insert(windows.end(), repeats.begin(), repeats.end());
  }
  const TraceSet fullest = *std::ranges::max_element(windows, {}, &TraceSet::size);
  const std::size_t dropped = std::erase_if(windows, [&](const TraceSet& window) {
    return !std::ranges::equal(window, fullest, {}, &RankTrace::rank, &RankTrace::rank);
  });
  if (dropped > 0) {
    warnings.push_back(fmt::format("Left out {} that only some ranks recorded.", Count(dropped, "profiling window")));
  }
  return windows;
}

std::vector<std::int64_t> CommonSteps(const TraceSet& traces) {
  std::map<std::int64_t, std::size_t> holders;
  for (const RankTrace* trace : traces) {
    std::int64_t previous = std::numeric_limits<std::int64_t>::min();
    for (const ProfilerStep& step : StepsOf(*trace)) {
      if (step.number > previous) ++holders[step.number];
      previous = std::max(previous, step.number);
    }
  }
  std::vector<std::int64_t> numbers;
  for (const auto& [number, count] : holders) {
    if (count == traces.size()) numbers.push_back(number);
  }
  return numbers;
}

Window CutWindow(const TraceSet& traces, std::vector<std::int64_t> step_numbers, Method method) {
  Window window{.step_numbers = std::move(step_numbers), .ranks = std::vector<RankWindow>(traces.size())};
  ParallelFor(traces.size(),
              [&](std::size_t i) { window.ranks[i] = CutRank(*traces[i], window.step_numbers, method); });
  return window;
}

}  // namespace gputriage::stragglers::profiler
