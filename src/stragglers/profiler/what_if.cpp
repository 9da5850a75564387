#include "stragglers/profiler/what_if.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"

namespace gputriage::stragglers::profiler {
namespace {

// Below this share of the time, a loss is too small to divide among causes.
constexpr double kLeastLoss = 0.01;
constexpr double kStandsOut = 1.05;
constexpr std::size_t kWorstWorkersPct = 3;

using Place = std::optional<int> Worker::*;

Part Keep(const Model& model, const std::vector<double>& ideal_s, std::string name,
          const std::function<bool(std::size_t, Kind)>& is_kept) {
  std::vector<double> steps_s = model.StepTimes(model.MakePlan(kRecorded, kMeanIdeal, is_kept));
  const double slowdown = Sum(steps_s) / Sum(ideal_s);
  for (std::size_t step = 0; step < steps_s.size(); ++step)
    steps_s[step] = ideal_s[step] > 0 ? steps_s[step] / ideal_s[step] : 1;
  return {std::move(name), slowdown, std::move(steps_s)};
}

std::vector<Part> KeepEach(const Model& model, const std::vector<double>& ideal_s, const std::vector<Worker>& workers,
                           Place place) {
  std::set<int> known;
  for (const Worker& worker : workers) {
    if (const std::optional<int> value = worker.*place) known.insert(*value);
  }
  const std::vector<int> values(known.begin(), known.end());
  std::vector<Part> parts(values.size());
  ParallelFor(values.size(), [&](std::size_t i) {
    parts[i] = Keep(model, ideal_s, std::to_string(values[i]),
                    [&](std::size_t w, Kind) { return workers[w].*place == values[i]; });
  });
  return parts;
}

void MeasureWorkers(const Model& model, const std::vector<double>& ideal_s, double replayed_s,
                    std::vector<Worker>& workers) {
  std::vector<std::size_t> likeliest = LikeliestWorkers(model, {kHost, kGpu, kTransfer});
  // A worker without a peer is its own ideal.
  std::erase_if(likeliest, [&](std::size_t w) { return std::ranges::count(model.peer_sets, model.peer_sets[w]) == 1; });
  ParallelFor(likeliest.size(), [&](std::size_t i) {
    const auto is_it = [&](std::size_t worker, Kind) { return worker == likeliest[i]; };
    Part kept = Keep(model, ideal_s, "", is_it);
    Worker& worker = workers[likeliest[i]];
    worker.slowdown = kept.slowdown;
    worker.step_slowdowns = std::move(kept.step_slowdowns);
    worker.speedup_if_replaced = replayed_s / model.TotalTime(model.MakePlan(kMedianIdeal, kRecorded, is_it));
  });
}

// Only a worker that costs at least twice what the next one does.
std::optional<int> SlowestRank(const std::vector<Worker>& workers, std::size_t step) {
  std::vector<std::pair<double, int>> slowdowns;
  for (const Worker& worker : workers) {
    if (!worker.step_slowdowns.empty()) slowdowns.emplace_back(worker.step_slowdowns[step], worker.rank);
  }
  std::ranges::sort(slowdowns, std::greater{});
  if (slowdowns.size() < 2 || slowdowns[0].first < kStandsOut) return std::nullopt;
  if (slowdowns[0].first - 1 < 2 * (slowdowns[1].first - 1)) return std::nullopt;
  return slowdowns[0].second;
}

void ListSteps(const Model& model, const std::vector<double>& replayed_s, const std::vector<double>& ideal_s,
               JobAnalysis& analysis) {
  for (std::size_t window = 0; window < model.graphs.size(); ++window) {
    const Graph& graph = model.graphs[window];
    auto number = model.windows[window].step_numbers.begin() + graph.first_step;
    for (const double actual_s : graph.StepLengths(graph.RecordedTimes())) {
      const std::size_t step = analysis.steps.size();
      analysis.steps.push_back(
          {*number++, actual_s, replayed_s[step], ideal_s[step], SlowestRank(analysis.workers, step)});
      analysis.traced_s += actual_s;
    }
  }
}

std::optional<double> WorkerShare(const Model& model, const std::vector<Worker>& workers, double replayed_s,
                                  double ideal_s) {
  if (replayed_s - ideal_s < kLeastLoss * replayed_s) return std::nullopt;
  std::vector<std::size_t> worst(workers.size());
  std::iota(worst.begin(), worst.end(), 0);
  std::ranges::stable_sort(worst, {}, [&](std::size_t worker) { return -workers[worker].slowdown.value_or(0); });
  worst.resize((kWorstWorkersPct * workers.size() + 99) / 100);
  const Plan fixed =
      model.MakePlan(kMeanIdeal, kRecorded, [&](std::size_t w, Kind) { return std::ranges::count(worst, w) > 0; });
  return (replayed_s - model.TotalTime(fixed)) / (replayed_s - ideal_s);
}

template <typename Projection>
void RequireKnown(const std::vector<int>& asked, const std::vector<Worker>& workers, Projection place,
                  std::string_view what) {
  for (const int value : asked) {
    if (std::ranges::none_of(workers, [&](const Worker& worker) { return worker.*place == value; })) {
      throw UsageError(fmt::format("--fix names {0} {1}, but these traces have no {0} {1}.", what, value));
    }
  }
}

}  // namespace

std::vector<std::size_t> LikeliestWorkers(const Model& model, std::initializer_list<Kind> kinds) {
  std::vector<double> excess_s(model.peer_sets.size());
  for (const Graph& graph : model.graphs) {
    for (const Node& node : graph.nodes) {
      if (std::ranges::count(kinds, node.kind) > 0)
        excess_s[node.worker] += node.cost_s[kRecorded] - node.cost_s[kMedianIdeal];
    }
  }
  std::vector<std::size_t> workers(excess_s.size());
  std::iota(workers.begin(), workers.end(), 0);
  std::ranges::stable_sort(workers, {}, [&](std::size_t worker) { return -excess_s[worker]; });
  workers.resize(std::min(workers.size(), kMostExactWorkers));
  return workers;
}

void MeasureSlowdowns(const Model& model, JobAnalysis& analysis) {
  const std::vector<double> replayed_s = model.StepTimes(model.UniformPlan(kRecorded));
  const std::vector<double> ideal_s = model.StepTimes(model.UniformPlan(kMeanIdeal));
  const double median_ideal_s = model.TotalTime(model.UniformPlan(kMedianIdeal));
  if (Sum(ideal_s) <= 0 || median_ideal_s <= 0) throw CannotTell("The traced steps take no time.");
  MeasureWorkers(model, ideal_s, Sum(replayed_s), analysis.workers);
  ListSteps(model, replayed_s, ideal_s, analysis);
  const auto steps = static_cast<double>(ideal_s.size());
  analysis.actual_step_s = analysis.traced_s / steps;
  analysis.replayed_step_s = Sum(replayed_s) / steps;
  analysis.ideal_step_s = Sum(ideal_s) / steps;
  analysis.slowdown = Sum(replayed_s) / Sum(ideal_s);
  analysis.slowdown_median_ideal = Sum(replayed_s) / median_ideal_s;
  analysis.worker_share = WorkerShare(model, analysis.workers, Sum(replayed_s), Sum(ideal_s));
  for (const Kind kind : {kHost, kGpu, kTransfer}) {
    if (kind == kGpu && analysis.method == Method::kBarrierReplay) continue;
    analysis.by_type.push_back(
        Keep(model, ideal_s, std::string(kKindNames[kind]), [&](std::size_t, Kind k) { return k == kind; }));
  }
  analysis.by_dp_rank = KeepEach(model, ideal_s, analysis.workers, &Worker::dp_rank);
  analysis.by_stage = KeepEach(model, ideal_s, analysis.workers, &Worker::stage);
}

std::optional<double> MeasureLastStage(const Model& model, JobAnalysis& analysis) {
  const std::vector<Worker>& workers = analysis.workers;
  if (analysis.by_stage.size() < 2) return std::nullopt;
  const std::optional<int> last = std::ranges::max(workers, {}, &Worker::stage).stage;
  std::vector<double> gpu_s;
  for (const std::vector<double>& steps_s : model.Spent(kGpu, kMeanIdeal)) gpu_s.push_back(Sum(steps_s));
  if (std::ranges::min(gpu_s) <= 0) return std::nullopt;
  const double mean_s = Sum(gpu_s) / static_cast<double>(gpu_s.size());
  Plan balanced = model.UniformPlan(kMeanIdeal);
  Plan last_fixed = model.UniformPlan(kRecorded);
  for (std::size_t worker = 0; worker < workers.size(); ++worker) {
    balanced[worker].scale[kGpu] = mean_s / gpu_s[worker];
    if (workers[worker].stage == last) last_fixed[worker] = balanced[worker];
  }
  const double replayed_s = model.TotalTime(model.UniformPlan(kRecorded));
  const double balanced_s = model.TotalTime(balanced);
  if (replayed_s - balanced_s < kLeastLoss * replayed_s) return std::nullopt;
  const double share = (replayed_s - model.TotalTime(last_fixed)) / (replayed_s - balanced_s);
  analysis.last_stage_share = share;
  if (share < 0.5) return std::nullopt;
  // Against the median ideal, so that one slow GPU in the last stage does not pass for a heavy stage.
  Plan typical = model.UniformPlan(kMedianIdeal);
  const double unbalanced_s = model.TotalTime(typical);
  std::ranges::transform(model.Spent(kGpu, kMedianIdeal), gpu_s.begin(), Sum);
  if (std::ranges::min(gpu_s) <= 0) return std::nullopt;
  const double typical_s = Sum(gpu_s) / static_cast<double>(gpu_s.size());
  for (std::size_t worker = 0; worker < workers.size(); ++worker)
    typical[worker].scale[kGpu] = typical_s / gpu_s[worker];
  return unbalanced_s / model.TotalTime(typical);
}

FixResult ReplayFix(const Model& model, const std::vector<Worker>& workers, const FixRequest& request) {
  RequireKnown(request.ranks, workers, &Worker::rank, "rank");
  RequireKnown(request.dp_ranks, workers, &Worker::dp_rank, "DP rank");
  RequireKnown(request.stages, workers, &Worker::stage, "stage");
  for (const std::string& type : request.types) {
    if (std::ranges::count(kKindNames, type) == 0) {
      throw UsageError(fmt::format("--fix names the type {}, but those of profiler traces are host, gpu and transfer.",
                                   Quoted(type)));
    }
  }
  const auto is_fixed = [&](std::size_t index, Kind kind) {
    const auto has = [](const auto& list, const auto& value) {
      return std::find(list.begin(), list.end(), value) != list.end();
    };
    const Worker& worker = workers[index];
    return has(request.ranks, worker.rank) || has(request.dp_ranks, worker.dp_rank) ||
           has(request.stages, worker.stage) || has(request.types, kKindNames[kind]);
  };
  const double replayed_s = model.TotalTime(model.UniformPlan(kRecorded));
  const std::vector<double> fixed_s = model.StepTimes(model.MakePlan(kMeanIdeal, kRecorded, is_fixed));
  return {.step_s = Sum(fixed_s) / static_cast<double>(fixed_s.size()),
          .speedup = replayed_s / Sum(fixed_s),
          .speedup_median_ideal = replayed_s / model.TotalTime(model.MakePlan(kMedianIdeal, kRecorded, is_fixed))};
}

void DrawTimelines(const Model& model, const std::vector<Worker>& workers,
                   const std::function<void(const TimelineEvent&)>& draw) {
  for (const bool ideal : {false, true}) {
    double offset_s = 0;
    for (const Graph& graph : model.graphs) {
      const std::vector<double> times_s = ideal ? graph.Replay(model.UniformPlan(kMeanIdeal)) : graph.RecordedTimes();
      const auto [first_s, last_s] = std::ranges::minmax(times_s);
      for (const Bar& bar : graph.bars) {
        const Node& end = graph.nodes[bar.end];
        // The cost, so that a collective is drawn without its waiting.
        const double duration_s = std::max(end.cost_s[ideal ? kMeanIdeal : kRecorded], 0.0);
        const std::string process = fmt::format("rank {}", workers[end.worker].rank);
        const std::string thread = bar.stream ? fmt::format("stream {}", *bar.stream) : "collectives";
        draw({ideal, process, thread, bar.name, offset_s + times_s[bar.end] - duration_s - first_s, duration_s});
      }
      offset_s += last_s - first_s;
    }
  }
}

}  // namespace gputriage::stragglers::profiler
