#include "stragglers/profiler/loader.h"
#include "model/interval.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace gputriage::stragglers::profiler {
namespace {

// A GPU that still works through its queue does not wait for the next batch.
double ExposedLoaderS(const RankWindow& rank, TimeNs from) {
  std::vector<Interval> busy;
  for (const Launch& launch : rank.launches) {
    if (!launch.work->is_communication) busy.push_back({launch.work->start, launch.work->end});
  }
  busy = Unite(std::move(busy));
  std::vector<Interval> calls;
  calls.reserve(rank.trace->loader_calls.size());
  for (const LoaderCall& call : rank.trace->loader_calls) calls.push_back({call.start, call.end});
  double exposed_s = 0;
  for (const Interval& whole : Unite(std::move(calls))) {
    const Interval call = whole.Within({from, rank.end});
    if (call.Empty()) continue;
    exposed_s += call.DurationS();
    for (auto work = std::ranges::upper_bound(busy, call.from, {}, &Interval::until);
         work != busy.end() && work->from < call.until; ++work)
      exposed_s -= work->Within(call).DurationS();
  }
  return exposed_s;
}

}  // namespace

void MeasureLoaders(const Model& model, std::vector<Worker>& workers) {
  for (std::size_t window = 0; window < model.windows.size(); ++window) {
    for (std::size_t worker = 0; worker < workers.size(); ++worker) {
      const RankWindow& rank = model.windows[window].ranks[worker];
      if (rank.trace->loader_calls.empty()) continue;
      workers[worker].loader_s +=
          ExposedLoaderS(rank, rank.step_starts[static_cast<std::size_t>(model.graphs[window].first_step)]);
    }
  }
}

std::optional<Cause> SharedLoaderCause(const JobAnalysis& analysis) {
  constexpr double kNotableShare = 0.15;
  constexpr double kLargestShare = 0.95;
  const double share =
      std::min(kLargestShare, std::ranges::min(analysis.workers, {}, &Worker::loader_s).loader_s / analysis.traced_s);
  if (!(share >= kNotableShare)) return std::nullopt;
  return Cause{CauseKind::kDataLoader,
               {},
               fmt::format("Every rank spends {:.0f}% of a step, or more, waiting for the data loader.", 100 * share),
               {"Only the time in which a rank's GPU had nothing else to do is counted."},
               "Give the loader more workers and more CPUs, prefetch, or move the data to faster storage. Other GPUs "
               "would not help.",
               1 / (1 - share)};
}

}  // namespace gputriage::stragglers::profiler
