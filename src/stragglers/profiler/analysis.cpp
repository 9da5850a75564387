#include "stragglers/profiler/analysis.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/parallel.h"
#include "base/text.h"
#include "stragglers/profiler/clocks.h"
#include "stragglers/profiler/layout.h"
#include "stragglers/profiler/loader.h"
#include "stragglers/profiler/matching.h"
#include "stragglers/profiler/verdict.h"
#include "stragglers/profiler/what_if.h"

namespace gputriage::stragglers {
namespace profiler {
namespace {

// Times before 2001 are not dates: the trace lacks its base time.
constexpr TimeNs kEarliestDate = 1'000'000'000'000'000'000;

bool HasCommunicationKernel(const RankTrace& trace) {
  return std::ranges::any_of(trace.gpu_work, &GpuWork::is_communication);
}

Method ChooseMethod(const std::vector<RankTrace>& traces) {
  const bool uses_gloo =
      std::ranges::any_of(traces, [](const RankTrace& trace) { return !trace.gloo_collectives.empty(); });
  return uses_gloo && std::ranges::none_of(traces, HasCommunicationKernel) ? Method::kBarrierReplay
                                                                           : Method::kKernelReplay;
}

void SettleRanks(std::vector<RankTrace>& traces, JobAnalysis& analysis) {
  const std::size_t guessed = std::ranges::count_if(traces, &RankTrace::rank_is_from_name);
  if (guessed > 0)
    analysis.assumptions.push_back(
        fmt::format("The rank of {} was taken from the file's name.", Count(guessed, "trace")));
  const std::size_t unknown = std::erase_if(traces, [](const RankTrace& trace) { return !trace.rank; });
  if (traces.empty()) {
    throw CannotTell(
        "No trace says which rank it is from. Give one trace for each rank of a distributed job, named "
        "like rank0.json if it lacks distributedInfo.");
  }
  if (unknown > 0) analysis.warnings.push_back(fmt::format("Left out {} of unknown rank.", Count(unknown, "trace")));
}

int WorldSize(const std::vector<RankTrace>& traces) {
  std::set<int> stated;
  std::int64_t size = 0;
  for (const RankTrace& trace : traces) {
    if (trace.world_size) stated.insert(*trace.world_size);
    size = std::max({size, std::int64_t{trace.rank.value_or(0)} + 1, std::int64_t{trace.world_size.value_or(0)}});
  }
  if (stated.size() > 1) {
    throw CannotTell(fmt::format("The traces come from jobs of {} and of {} ranks. Give each job its own folder.",
                                 *stated.begin(), *stated.rbegin()));
  }
  return static_cast<int>(std::min<std::int64_t>(size, std::numeric_limits<int>::max()));
}

// A rank whose trace has lost all its collectives counts as not traced.
void DropSilentTraces(std::vector<RankTrace>& traces, JobAnalysis& analysis) {
  const auto is_silent = [&](const RankTrace& trace) {
    return analysis.method == Method::kBarrierReplay ? trace.gloo_collectives.empty() : !HasCommunicationKernel(trace);
  };
  if (std::ranges::all_of(traces, is_silent)) {
    throw CannotTell(
        "The traces hold no collectives, so they do not show who waits for whom. Profile a distributed job, "
        "with both CPU and CUDA activities.");
  }
  if (const std::size_t silent = std::erase_if(traces, is_silent); silent > 0) {
    analysis.warnings.push_back(fmt::format("Left out {} without any collective.", Count(silent, "trace")));
  }
}

void ListWorkers(const TraceSet& traces, JobAnalysis& analysis) {
  for (const RankTrace* trace : traces) analysis.workers.push_back(DescribeWorker(*trace));
  if (traces.size() == 1) {
    throw CannotTell(
        fmt::format("Only rank {} was traced, and a straggler shows only beside other ranks. Give the traces "
                    "of the same steps from all ranks.",
                    analysis.workers.front().rank));
  }
  if (std::ssize(traces) < analysis.gpu_count) {
    analysis.warnings.push_back(
        fmt::format("Only {} of {} ranks were traced. Waiting for the others looks like transfer "
                    "time, and they may limit any gain.",
                    traces.size(), analysis.gpu_count));
  }
  if (traces.size() > kMostExactWorkers) {
    analysis.assumptions.push_back(
        fmt::format("Only the {} likeliest workers were replayed one by one.", kMostExactWorkers));
  }
}

Window PrepareWindow(const TraceSet& traces, JobAnalysis& analysis) {
  Window window = MatchCollectives(traces, analysis.method, analysis.gpu_count, analysis.warnings);
  for (const RankWindow& rank : window.ranks) {
    if (rank.communications.empty())
      throw CannotTell(
          fmt::format("{} has no collective in the steps that all ranks share.", Printable(rank.trace->path)));
  }
  AlignClocks(window, analysis);
  return window;
}

// One unusable window does not spoil the others.
std::vector<Window> PrepareWindows(const std::vector<TraceSet>& sets, JobAnalysis& analysis) {
  std::vector<Window> windows;
  for (const TraceSet& traces : sets) {
    try {
      windows.push_back(PrepareWindow(traces, analysis));
    } catch (const CannotTell& reason) {
      if (windows.empty() && &traces == &sets.back()) throw;
      analysis.warnings.push_back(
          fmt::format("Left out the window of {}. {}", Printable(traces.front()->path), reason.what()));
    }
  }
  return windows;
}

Model BuildModel(std::vector<Window> windows, const JobAnalysis& analysis) {
  Model model{.windows = std::move(windows)};
  model.peer_sets = FindPeerSets(model.windows.front(), analysis.workers);
  model.graphs.resize(model.windows.size());
  const auto build = analysis.method == Method::kKernelReplay ? BuildKernelGraph : BuildBarrierGraph;
  ParallelFor(model.windows.size(), [&](std::size_t i) { model.graphs[i] = build(model.windows[i]); });
  EvenOutWork(model);
  EvenOutTransfers(model);
  return model;
}

void SetDates(const Model& model, JobAnalysis& analysis) {
  for (const Graph& graph : model.graphs) {
    if (graph.origin < kEarliestDate) continue;
    const TimeNs end = graph.origin + static_cast<TimeNs>(std::ranges::max(graph.RecordedTimes()) * 1e9);
    analysis.start = std::min(analysis.start.value_or(graph.origin), graph.origin);
    analysis.end = std::max(analysis.end.value_or(end), end);
  }
}

void Analyse(std::vector<RankTrace>& traces, const AnalysisOptions& options, JobAnalysis& analysis) {
  SettleRanks(traces, analysis);
  analysis.gpu_count = WorldSize(traces);
  DropSilentTraces(traces, analysis);
  const std::vector<TraceSet> sets = SortIntoWindows(traces, analysis.warnings);
  ListWorkers(sets.front(), analysis);
  const Model model = BuildModel(PrepareWindows(sets, analysis), analysis);
  for (const Window& window : model.windows) AddWaits(window, analysis.workers);
  SetDates(model, analysis);
  MeasureSlowdowns(model, analysis);
  MeasureLoaders(model, analysis.workers);
  Judge(model, analysis);
  if (!options.fix.Empty()) analysis.fix = ReplayFix(model, analysis.workers, options.fix);
  if (options.timeline) DrawTimelines(model, analysis.workers, options.timeline);
}

}  // namespace
}  // namespace profiler

JobAnalysis AnalyseProfiles(std::vector<RankTrace> traces, const AnalysisOptions& options) {
  JobAnalysis analysis{.method = profiler::ChooseMethod(traces)};
  try {
    profiler::Analyse(traces, options, analysis);
  } catch (const profiler::CannotTell& reason) {
    analysis.why_inconclusive = reason.what();
  }
  return analysis;
}

}  // namespace gputriage::stragglers
