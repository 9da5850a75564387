#include "stragglers/profiler/causes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/parallel.h"
#include "base/text.h"
#include "stats/descriptive.h"
#include "stragglers/profiler/what_if.h"

namespace gputriage::stragglers::profiler {
namespace {

constexpr double kSlowerThanPeers = 1.05;
// Of the job's loss for a kind of work, and of the worst worker's or group's loss for another one.
constexpr double kNotableShare = 1.0 / 3;
// Ranks are named only if mending them wins back this much of what their kind of work loses.
constexpr double kExplainedShare = 0.5;

// Of all that a kind of work loses, in one step of one rank.
constexpr double kOneOffShare = 0.8;

struct Suspect {
  std::size_t worker = 0;
  double loss_s = 0;  // to the job, with only this worker's work of one kind as recorded
  double ratio = 1;   // of its time to its median peer's
  std::size_t slow_steps = 0;
  double excess_s = 0;  // over its median peer, in all steps
  double worst_excess_s = 0;
  std::size_t worst_step = 0;
  bool steady = false;  // slower than its peers by more than the scatter between steps explains
};

class Diagnosis {
 public:
  Diagnosis(const Model& model, const JobAnalysis& analysis)
      : model_(model),
        analysis_(analysis),
        replayed_s_(model.TotalTime(model.UniformPlan(kRecorded))),
        ideal_s_(model.TotalTime(model.UniformPlan(kMedianIdeal))) {}

  std::vector<Cause> Causes() const {
    std::vector<Cause> causes;
    for (const Kind kind : {kGpu, kHost, kTransfer}) {
      const double loss_s = Loss([&](std::size_t, Kind k) { return k == kind; });
      const double notable_s = std::min(kNotableShare * (replayed_s_ - ideal_s_), (kStragglingSlowdown - 1) * ideal_s_);
      if (loss_s <= 0 || loss_s < notable_s) continue;
      if (kind != kTransfer) {
        causes.push_back(WorkCause(kind, loss_s));
      } else if (!model_.slow_groups.empty()) {
        causes.push_back(LinkCause());
      }
    }
    std::ranges::stable_sort(causes, std::greater{}, &Cause::speedup);
    return causes;
  }

 private:
  using Choice = std::function<bool(std::size_t, Kind)>;

  double Loss(const Choice& kept) const {
    return model_.TotalTime(model_.MakePlan(kRecorded, kMedianIdeal, kept)) - ideal_s_;
  }
  double Speedup(Costing ideal, const Choice& fixed) const {
    return replayed_s_ / model_.TotalTime(model_.MakePlan(ideal, kRecorded, fixed));
  }

  static void CompareWithPeers(const std::vector<double>& own_s, const std::vector<double>& peer_s, Suspect& suspect) {
    std::vector<double> excess_s;
    for (std::size_t step = 0; step < own_s.size(); ++step) {
      excess_s.push_back(own_s[step] - peer_s[step]);
      if (own_s[step] > kSlowerThanPeers * peer_s[step]) ++suspect.slow_steps;
    }
    suspect.excess_s = Sum(excess_s);
    suspect.worst_step = static_cast<std::size_t>(std::ranges::max_element(excess_s) - excess_s.begin());
    suspect.worst_excess_s = excess_s[suspect.worst_step];
    if (Sum(peer_s) > 0) suspect.ratio = Sum(own_s) / Sum(peer_s);
    const std::optional<stats::Interval> interval = stats::MeanInterval(excess_s);
    suspect.steady = suspect.slow_steps == own_s.size() || (interval && interval->low > 0);
  }

  // Worst first.
  std::vector<Suspect> Suspects(Kind kind) const {
    const std::vector<std::size_t> likeliest = LikeliestWorkers(model_, {kind});
    const auto own_s = model_.Spent(kind, kRecorded);
    const auto peer_s = model_.Spent(kind, kMedianIdeal);
    std::vector<Suspect> suspects(likeliest.size());
    ParallelFor(likeliest.size(), [&](std::size_t i) {
      const std::size_t worker = likeliest[i];
      suspects[i] = {worker, Loss([&](std::size_t w, Kind k) { return w == worker && k == kind; })};
      CompareWithPeers(own_s[worker], peer_s[worker], suspects[i]);
    });
    std::ranges::stable_sort(suspects, std::greater{}, &Suspect::loss_s);
    return suspects;
  }

  static Choice Among(const std::vector<Suspect>& suspects, Kind kind) {
    return [&suspects, kind](std::size_t worker, Kind k) {
      return k == kind && std::ranges::count(suspects, worker, &Suspect::worker) > 0;
    };
  }

  // Empty when the loss moves from rank to rank.
  std::vector<Suspect> Culprits(std::vector<Suspect> culprits, Kind kind, double loss_s) const {
    const double notable_s = kNotableShare * culprits.front().loss_s;
    std::erase_if(culprits, [&](const Suspect& suspect) { return suspect.loss_s <= 0 || suspect.loss_s < notable_s; });
    // A single step shows no habit, so it can convict only a worker that stands alone.
    const bool alone = culprits.size() == 1;
    const bool one_step = analysis_.steps.size() == 1;
    std::erase_if(culprits, [&](const Suspect& suspect) {
      if (suspect.ratio < kSlowerThanPeers) return true;
      return one_step ? !alone : !suspect.steady && !(alone && suspect.slow_steps > 1);
    });
    const Choice is_culprit = Among(culprits, kind);
    const double left_s = Loss([&](std::size_t worker, Kind k) { return k == kind && !is_culprit(worker, k); });
    if (left_s > (1 - kExplainedShare) * loss_s) culprits.clear();
    return culprits;
  }

  static std::string NameRanks(const std::vector<int>& ranks) {
    std::vector<std::string> numbers(ranks.size());
    std::ranges::transform(ranks, numbers.begin(), [](int rank) { return std::to_string(rank); });
    return (ranks.size() == 1 ? "rank " : "ranks ") + ListSome(numbers, 8);
  }

  Cause SpreadCause(Kind kind) const {
    const double speedup = Speedup(kMeanIdeal, [&](std::size_t, Kind k) { return k == kind; });
    const std::string evidence = fmt::format("No rank is steadily slower than its peers in the {} analysed.",
                                             Count(analysis_.steps.size(), "step"));
    if (kind == kGpu) {
      return {CauseKind::kSequenceLength,
              {},
              "GPU time is uneven but no one GPU is to blame, as when batches hold sequences of different lengths.",
              {evidence},
              "Balance the batches across ranks by the work they need, for example by packing sequences.",
              speedup};
    }
    return {
        CauseKind::kSlowHost,
        {},
        "Time on the host is uneven, and no one rank is to blame.",
        {evidence},
        "Look at data loading, logging and Python's garbage collection. A trace of more steps may single out a rank.",
        speedup};
  }

  Cause StallCause(Kind kind, const Suspect& suspect) const {
    const int rank = analysis_.workers[suspect.worker].rank;
    return {CauseKind::kSingleStall,
            {rank},
            fmt::format("Rank {} stalled once, for {:.2g} s on its {} in step {}, and the others waited.", rank,
                        suspect.worst_excess_s, kind == kGpu ? "GPU" : "host",
                        analysis_.steps[std::min(suspect.worst_step, analysis_.steps.size() - 1)].number),
            {fmt::format("The other {} show no such loss, so the trace cannot tell how often this happens.",
                         Count(analysis_.steps.size() - 1, "step"))},
            "Trace more steps before acting. If it recurs, look at garbage collection, logging and checkpoints on that "
            "rank."};
  }

  // Whether their time in the data loader is what makes them slow.
  bool IsSlowedByLoader(const std::vector<Suspect>& culprits) const {
    std::vector<double> loaders_s;
    loaders_s.reserve(analysis_.workers.size());
    for (const Worker& worker : analysis_.workers) loaders_s.push_back(worker.loader_s);
    const double least_s = std::ranges::min(loaders_s);
    return std::ranges::all_of(culprits, [&](const Suspect& culprit) {
      return loaders_s[culprit.worker] - least_s > kExplainedShare * culprit.excess_s;
    });
  }

  void Explain(Kind kind, const std::vector<Suspect>& culprits, Cause& cause) const {
    const std::string ranks = NameRanks(cause.ranks);
    if (kind == kGpu) {
      cause.message = fmt::format("The job waits for the GPU work of {}.", ranks);
      cause.fix = fmt::format(
          "Check the temperature, clocks and power limit of {}. If those are normal and it has no more work than its "
          "peers, replace the GPU.",
          ranks);
    } else if (IsSlowedByLoader(culprits)) {
      cause.kind = CauseKind::kSlowHost;
      cause.message = fmt::format("The job waits for the data loader of {}.", ranks);
      cause.fix = fmt::format(
          "Check the storage, the shard and the loader's workers of {}. Another GPU would not help.", ranks);
    } else if (analysis_.method == Method::kBarrierReplay) {
      cause.message = fmt::format("The job waits for the work of {} between collectives.", ranks);
      cause.fix = fmt::format("Check the CPU load{} of {}, or move the work to another machine.",
                              analysis_.workers[culprits[0].worker].loader_s > 0
                                  ? " and the amount of work, not the data loader,"
                                  : " and the input",
                              ranks);
    } else {
      cause.kind = CauseKind::kSlowHost;
      cause.message = fmt::format("The job waits for the host of {}, which is late in launching GPU work.", ranks);
      cause.fix = fmt::format(
          "Check the data loader, storage, CPU load and CPU binding of {}. Another GPU would not help.", ranks);
    }
  }

  Cause WorkCause(Kind kind, double loss_s) const {
    const std::vector<Suspect> suspects = Suspects(kind);
    if (const Suspect& worst = suspects.front(); analysis_.steps.size() > 2 && !worst.steady &&
                                                 worst.worst_excess_s > kOneOffShare * std::max(loss_s, worst.excess_s))
      return StallCause(kind, worst);
    const std::vector<Suspect> culprits = Culprits(suspects, kind, loss_s);
    if (culprits.empty()) return SpreadCause(kind);
    Cause cause{.kind = CauseKind::kSlowWorker, .speedup = Speedup(kMedianIdeal, Among(culprits, kind))};
    for (const Suspect& culprit : culprits) {
      cause.ranks.push_back(analysis_.workers[culprit.worker].rank);
      cause.evidence.push_back(fmt::format(
          "Rank {} takes {:.2f} times the {} time of its median peer, and is slower in {} of {}.", cause.ranks.back(),
          culprit.ratio, kind == kGpu ? "GPU" : "host", culprit.slow_steps, Count(analysis_.steps.size(), "step")));
    }
    if (analysis_.steps.size() == 1)
      cause.evidence.emplace_back("One step cannot tell a slow worker from one heavy batch: record more.");
    Explain(kind, culprits, cause);
    return cause;
  }

  Cause LinkCause() const {
    Cause cause{.kind = CauseKind::kSlowLink,
                .speedup = Speedup(kMedianIdeal, [](std::size_t, Kind k) { return k == kTransfer; })};
    const auto excess_s = [](const SlowGroup& group) { return group.recorded_s - group.usual_s; };
    std::vector<std::size_t> slow_groups_of(analysis_.workers.size());
    for (const SlowGroup& group : model_.slow_groups) {
      if (excess_s(group) < kNotableShare * excess_s(model_.slow_groups.front())) break;
      std::vector<int> ranks;
      for (const std::size_t worker : group.workers) {
        ranks.push_back(analysis_.workers[worker].rank);
        ++slow_groups_of[worker];
      }
      cause.evidence.push_back(fmt::format(
          "{} among {} took {:.1f} times as long as the same {}.", Count(group.transfers, "transfer"), NameRanks(ranks),
          group.recorded_s / group.usual_s, group.against_siblings ? "in other groups" : "in other steps"));
    }
    // The link is most likely at the ranks that the slow groups share. All ranks alike single out nobody.
    const auto [fewest, most] = std::ranges::minmax(slow_groups_of);
    for (std::size_t worker = 0; worker < slow_groups_of.size(); ++worker) {
      if (fewest < most && slow_groups_of[worker] == most) cause.ranks.push_back(analysis_.workers[worker].rank);
    }
    cause.message = cause.ranks.empty() ? "Transfers are slow in some steps. The traces cannot show on which link."
                                        : fmt::format("Transfers that involve {} are slow.", NameRanks(cause.ranks));
    cause.fix =
        "Check the error counters and speed of these ranks' network ports and NVLinks, and look for competing "
        "traffic. A collective is as slow as its worst link, so test pairs of hosts to find it.";
    return cause;
  }

  const Model& model_;
  const JobAnalysis& analysis_;
  double replayed_s_;
  double ideal_s_;
};

}  // namespace

std::vector<Cause> FindCauses(const Model& model, const JobAnalysis& analysis) {
  return Diagnosis(model, analysis).Causes();
}

}  // namespace gputriage::stragglers::profiler
