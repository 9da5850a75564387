#include "stragglers/profiler/verdict.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "stats/descriptive.h"
#include "stragglers/profiler/causes.h"
#include "stragglers/profiler/loader.h"
#include "stragglers/profiler/what_if.h"

namespace gputriage::stragglers::profiler {
namespace {

constexpr double kNotableShare = 1 - 1 / kStragglingSlowdown;
constexpr double kHeavyTransferShare = 0.25;

// The most time that any worker spends in collectives whose other members are not all known.
double UnexplainedSeconds(const Model& model) {
  std::vector<double> spent_s(model.peer_sets.size());
  for (std::size_t window = 0; window < model.windows.size(); ++window) {
    const Graph& graph = model.graphs[window];
    for (const Collective& collective : model.windows[window].collectives) {
      if (collective.complete) continue;
      for (const Member member : collective.members) {
        const NodeId end = graph.communications[member.worker][member.index].end;
        if (end != kNoNode) spent_s[member.worker] += graph.nodes[end].cost_s[kRecorded];
      }
    }
  }
  return std::ranges::max(spent_s);
}

// In windows of one step, how much longer the slowest rank takes to its first launch than the median one.
double UnreplayedSeconds(const Model& model) {
  double total_s = 0;
  for (const Window& window : model.windows) {
    if (window.step_numbers.size() > 1 || window.ranks.front().launches.empty()) continue;
    std::vector<double> delays_s;
    delays_s.reserve(window.ranks.size());
    for (const RankWindow& rank : window.ranks) {
      delays_s.push_back(static_cast<double>(rank.launches.front().call->start - rank.step_starts.front()) / 1e9);
    }
    total_s += std::ranges::max(delays_s) - stats::Median(delays_s);
  }
  return total_s;
}

// The reasons why a straggler could have been missed.
std::vector<std::string> BlindSpots(const Model& model, const JobAnalysis& analysis) {
  std::vector<std::string> reasons;
  if (const double share = UnexplainedSeconds(model) / analysis.traced_s; share >= kNotableShare) {
    reasons.push_back(
        fmt::format("Up to {:.0f}% of a rank's time goes to communication with peers that were not traced or "
                    "are not named. Waiting for them cannot be told from transfer.",
                    100 * std::min(share, 1.0)));
  }
  std::vector<std::string> lonely;
  for (std::size_t worker = 0; worker < model.peer_sets.size(); ++worker) {
    if (std::ranges::count(model.peer_sets, model.peer_sets[worker]) == 1)
      lonely.push_back(std::to_string(analysis.workers[worker].rank));
  }
  if (!lonely.empty()) {
    reasons.push_back(fmt::format(
        "No other traced rank does the same work as rank {}, so there is nothing to compare with.", ListSome(lonely)));
  }
  if (UnreplayedSeconds(model) >= kNotableShare * analysis.traced_s) {
    reasons.emplace_back(
        "Some ranks launch their first kernel late, and a single step cannot tell slow data loading from "
        "the profiler's start-up. Record several steps in a row.");
  }
  return reasons;
}

// A link that is always slow leaves the trace of a healthy job on a slower network. All that shows is the cost.
void ReportExposedTransfers(const Model& model, JobAnalysis& analysis) {
  Plan plan = model.UniformPlan(kRecorded);
  const double replayed_s = model.TotalTime(plan);
  for (WorkerPlan& worker : plan) worker.scale[kTransfer] = 0;
  if (const double share = 1 - model.TotalTime(plan) / replayed_s; share >= kHeavyTransferShare) {
    analysis.warnings.push_back(
        fmt::format("Transfers hold the job up for {:.0f}% of its time. A link that is slow in every step "
                    "could cause that unseen: compare with a run on other hosts.",
                    100 * share));
  }
}

// Stages are not evened out in the slowdown, so their imbalance is a cause only beside others, and else a note.
void ReportLastStage(double speedup, JobAnalysis& analysis) {
  if (analysis.verdict != Verdict::kStraggling) {
    analysis.warnings.push_back(
        fmt::format("The last pipeline stage has more GPU work than the others. Sharing it out "
                    "would make the job {:.2f} times as fast.",
                    speedup));
    return;
  }
  analysis.causes.push_back({CauseKind::kLastStage,
                             {},
                             "The last pipeline stage has more GPU work than the others.",
                             {"This loss comes on top of the slowdown, which compares ranks only within a stage."},
                             "Move layers from the last stage to earlier ones.",
                             speedup});
}

}  // namespace

void Judge(const Model& model, JobAnalysis& analysis) {
  const std::vector<std::string> blind_spots = BlindSpots(model, analysis);
  // Slow workers inflate the mean that they are measured against, most of all in a small job.
  const bool is_uneven =
      analysis.slowdown >= kStragglingSlowdown || std::ranges::any_of(analysis.workers, [](const Worker& worker) {
        return worker.speedup_if_replaced >= kStragglingSlowdown;
      });
  if (const std::optional<Cause> loader = SharedLoaderCause(analysis); loader || is_uneven) {
    analysis.verdict = Verdict::kStraggling;
    if (is_uneven) analysis.causes = FindCauses(model, analysis);
    if (loader) analysis.causes.push_back(*loader);
    std::ranges::stable_sort(analysis.causes, std::greater{}, &Cause::speedup);
    analysis.warnings.insert(analysis.warnings.end(), blind_spots.begin(), blind_spots.end());
  } else if (blind_spots.empty()) {
    analysis.verdict = Verdict::kHealthy;
    ReportExposedTransfers(model, analysis);
  } else {
    analysis.why_inconclusive = Join(blind_spots, " ");
  }
  if (const double speedup = MeasureLastStage(model, analysis).value_or(1); speedup >= kStragglingSlowdown) {
    ReportLastStage(speedup, analysis);
  }
  analysis.assumptions.emplace_back(
      "Ranks are compared with each other and transfers with their like. What slows every "
      "rank, or a link that is slow in every step and has no sibling group, cannot be seen.");
}

}  // namespace gputriage::stragglers::profiler
