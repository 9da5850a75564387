#include "stragglers/operations/causes.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "stats/descriptive.h"
#include "stragglers/operations/metrics.h"
#include "stragglers/operations/pauses.h"
#include "stragglers/operations/slow_workers.h"

namespace gputriage::stragglers::operations {
namespace {

constexpr double kLeastCorrelation = 0.9;
constexpr double kLeastStageRatio = 1.05;
// Shares of the lost time that a fix wins back: to be reported, and to come before the lesser causes.
constexpr double kLeastShare = 0.2;
constexpr double kMainShare = 0.5;

double PassesS(const TypeCosts& costs) {
  return costs[Index(OperationType::kForward)] + costs[Index(OperationType::kBackward)];
}

class CauseFinder {
 public:
  CauseFinder(const JobModel& model, const JobCosts& costs, std::vector<Microbatches> passes, const JobAnalysis& job)
      : model_(model),
        shape_(model.shape),
        costs_(costs),
        job_(job),
        replayed_s_(job.replayed_step_s.value_or(0)),
        lost_s_(replayed_s_ - replayed_s_ / std::max(job.slowdown.value_or(1), job.slowdown_median_ideal.value_or(1))),
        pauses_(ExtractPauses(model, passes)),
        slow_(FindSlowWorkers(shape_, passes)) {}

  // Symptoms that only one cause explains go first: a slow GPU also correlates the passes and weighs on its stage.
  std::vector<Cause> Find() {
    ConsiderSlowWorkers();
    ConsiderLinks();
    ConsiderPauses();
    ConsiderSequenceLengths();
    ConsiderLastStage();
    std::stable_partition(causes_.begin(), causes_.end(),
                          [&](const Cause& cause) { return Share(cause) >= kMainShare; });
    return std::move(causes_);
  }

 private:
  double Speedup(const Scenario& fixed, const StepCosts& costs) const {
    return replayed_s_ / stats::Mean(Replay(model_, costs, {fixed})[0]);
  }
  double Share(const Cause& cause) const { return (replayed_s_ - replayed_s_ / cause.speedup.value_or(1)) / lost_s_; }

  void Report(Cause cause, bool even_if_small = false) {
    if (!(Share(cause) >= kLeastShare || (even_if_small && Share(cause) > 0))) return;
    cause.evidence.push_back(fmt::format("Replayed with the fix, a step takes {:.3f} s instead of {:.3f} s.",
                                         replayed_s_ / cause.speedup.value_or(1), replayed_s_));
    causes_.push_back(std::move(cause));
  }

  std::string Describe(int worker) const {
    return fmt::format("{} (DP rank {}, stage {})", job_.workers[worker].rank, worker / shape_.stages,
                       worker % shape_.stages);
  }

  std::string Persistence(const std::vector<int>& workers) const {
    std::size_t led = 0;
    for (std::size_t step = 0; step < job_.steps.size(); ++step) {
      const auto slowest =
          std::ranges::max_element(job_.workers, {}, [&](const Worker& worker) { return worker.step_slowdowns[step]; });
      led += std::ranges::count(workers, slowest - job_.workers.begin());
    }
    const std::string_view who = workers.size() == 1 ? "It is" : "One of them is";
    return led == job_.steps.size()
               ? fmt::format("{} the slowest worker in every step ({} of {}).", who, led, led)
               : fmt::format("{} the slowest worker in {} of {} steps.", who, led, job_.steps.size());
  }

  void ConsiderSlowWorkers() {
    if (slow_.empty()) return;
    Cause cause{.kind = CauseKind::kSlowWorker};
    std::vector<int> workers;
    std::vector<std::string> names;
    for (const SlowWorker& slow : slow_) {
      workers.push_back(slow.worker);
      names.push_back(Describe(slow.worker));
      cause.ranks.push_back(job_.workers[slow.worker].rank);
    }
    const bool one = workers.size() == 1;
    cause.message = fmt::format("{} {} {} {:.2f} times as long as {} peers to compute.", one ? "Rank" : "Ranks",
                                ListSome(names), one ? "takes" : "take up to", slow_[0].ratio, one ? "its" : "their");
    cause.evidence.push_back(Persistence(workers));
    if (job_.gpus_per_worker > 1) {
      cause.evidence.push_back(fmt::format(
          "A worker is {} GPUs that wait for each other; any of them may be the slow one.", job_.gpus_per_worker));
    }
    if (shape_.dp_ranks == 1) {
      cause.evidence.emplace_back("With one DP rank the peers are other stages, which may just hold fewer layers.");
    }
    cause.fix = fmt::format("Check the clocks, temperature and errors of {} GPUs, and move the job off them.",
                            one ? "this worker's" : "these workers'");
    cause.speedup = Speedup(ReplaceWorkers(workers, costs_), model_.costs);
    Report(std::move(cause));
  }

  // The workers whose operations of these types lose at least half as much as the worst one's.
  std::vector<int> WorstAt(TypeSet types) const {
    std::vector<double> excess_s(shape_.Workers());
    for (std::size_t step = 0; step < model_.steps.size(); ++step) {
      for (std::size_t i = 0; i < model_.costs[step].size(); ++i) {
        const Operation& row = *model_.steps[step].rows[i];
        if (!Has(types, row.type)) continue;
        excess_s[shape_.Worker(row.dp_rank, row.stage)] += model_.costs[step][i] - costs_.ideal[Index(row.type)];
      }
    }
    std::vector<int> workers(excess_s.size());
    std::iota(workers.begin(), workers.end(), 0);
    std::ranges::stable_sort(workers, std::greater(), [&](int worker) { return excess_s[worker]; });
    const double worst_s = excess_s[workers[0]];
    std::erase_if(workers, [&](int worker) { return excess_s[worker] < std::min(worst_s, worst_s / 2); });
    return workers;
  }

  void ConsiderLinks() {
    Cause cause{.kind = CauseKind::kSlowLink};
    cause.speedup =
        Speedup(EvenOut([](const Work& work) { return Has(kCommunication, work.type); }, costs_.ideal), model_.costs);
    if (Share(cause) < kLeastShare) return;
    const auto families = TypeFamilies(shape_.types);
    const Part& worst = *std::ranges::max_element(job_.by_type, {}, [&](const Part& part) {
      return (families.at(part.name) & kCommunication) != 0 ? part.slowdown : 0;
    });
    const std::vector<int> workers = WorstAt(families.at(worst.name));
    std::vector<std::string> names;
    std::set<int> stages;
    for (const int worker : workers) {
      names.push_back(Describe(worker));
      stages.insert(worker % shape_.stages);
    }
    // A collective is slow for all its members, so only transfers between two workers can point at any.
    const bool pairwise = (families.at(worst.name) & (kForwardTransfers | kBackwardTransfers)) != 0;
    std::string where = fmt::format("on {}", Count(workers.size(), "worker"));
    if (pairwise && workers.size() <= std::max<std::size_t>(3, job_.workers.size() / 4)) {
      for (const int worker : workers) cause.ranks.push_back(job_.workers[worker].rank);
      where = fmt::format("at {} {}", workers.size() == 1 ? "rank" : "ranks", ListSome(names));
    } else if (stages.size() == 1) {
      where = fmt::format("in stage {}", *stages.begin());
    }
    cause.message = fmt::format("Transfers are slow {}, even after all peers have arrived.", where);
    cause.evidence.push_back(fmt::format("{} alone makes a step {:.2f} times as long.", worst.name, worst.slowdown));
    cause.fix = "Check the network adapters, cables and switch ports of these workers for errors and congestion.";
    Report(std::move(cause));
  }

  void ConsiderPauses() {
    constexpr std::size_t kLeastLeadOverBackward = 3;
    if (pauses_.all.size() <= kLeastLeadOverBackward * pauses_.backward_stalls) return;
    std::vector<double> lengths_s;
    std::set<std::uint32_t> steps;
    for (const Pauses::Pause& pause : pauses_.all) {
      lengths_s.push_back(pause.length_s);
      steps.insert(pause.step);
    }
    Report({.kind = CauseKind::kGc,
            .message = fmt::format("Workers stop for about {:.0f} ms at different moments, as they do for Python's "
                                   "garbage collector.",
                                   1000 * stats::Median(lengths_s)),
            .evidence = {fmt::format("{} on {} in {} of {} steps, against {} in backward passes.",
                                     Count(lengths_s.size(), "pause"), Count(pauses_.workers.size(), "worker"),
                                     steps.size(), job_.steps.size(), pauses_.backward_stalls)},
            .fix = "Call gc.disable(), and gc.collect() on all workers in the same step every few hundred steps.",
            .speedup = Speedup(AsRecorded(), CostsWithout(pauses_, model_))});
  }

  // The second stage is clear of the embedding and loss layers. One with a slow worker proves nothing.
  std::optional<int> StageToCorrelate() const {
    for (int i = 0; i < shape_.stages; ++i) {
      const int stage = (i + (shape_.stages >= 3 ? 1 : 0)) % shape_.stages;
      const auto is_here = [&](const SlowWorker& slow) { return slow.worker % shape_.stages == stage; };
      if (std::ranges::none_of(slow_, is_here)) return stage;
    }
    return std::nullopt;
  }

  // By worker: the mean of its stage, except that a slow worker stays slow.
  std::vector<TypeCosts> EvenMicrobatchCosts() const {
    std::vector<bool> is_slow(shape_.Workers());
    for (const SlowWorker& slow : slow_) is_slow[slow.worker] = true;
    std::vector<std::vector<int>> sound_by_stage(shape_.stages);
    for (int worker = 0; worker < shape_.Workers(); ++worker) {
      if (!is_slow[worker]) sound_by_stage[worker % shape_.stages].push_back(worker);
    }
    std::vector<TypeCosts> evened = costs_.worker_means;
    for (const std::vector<int>& workers : sound_by_stage) {
      for (std::size_t type = 0; type < kOperationTypes; ++type) {
        double sum_s = 0;
        for (const int worker : workers) sum_s += evened[worker][type];
        for (const int worker : workers) evened[worker][type] = sum_s / static_cast<double>(workers.size());
      }
    }
    return evened;
  }

  void ConsiderSequenceLengths() {
    const auto stage = StageToCorrelate();
    if (!stage) return;
    const double correlation = job_.correlation_by_stage[*stage].value_or(0);
    if (correlation < kLeastCorrelation) return;
    const std::vector<TypeCosts> evened = EvenMicrobatchCosts();
    const Scenario even_microbatches = [&](const Work& work) {
      return Has(kPasses, work.type) ? Price{0, evened[work.worker][Index(work.type)]} : Price();
    };
    Report({.kind = CauseKind::kSequenceLength,
            .message = "Microbatches differ in cost, as they do when sequence lengths are uneven.",
            .evidence = {fmt::format("A microbatch's forward and backward times correlate at {:.3f} on stage {}.",
                                     correlation, *stage)},
            .fix = "Pack sequences so that the sum of their squared lengths is even across microbatches and DP ranks.",
            .speedup = Speedup(even_microbatches, model_.costs)});
  }

  // Judged by each stage's median worker, so that one slow GPU does not make its stage heavy.
  void ConsiderLastStage() {
    if (shape_.stages == 1) return;
    const auto& stages = shape_.dp_ranks == 1 ? costs_.worker_means : costs_.peers;
    std::vector<double> others_s(stages.size() - 1);
    std::transform(stages.begin(), stages.end() - 1, others_s.begin(), PassesS);
    const double usual_s = stats::Median(others_s);
    if (usual_s <= 0 || PassesS(stages.back()) < kLeastStageRatio * usual_s) return;
    // Layers move and their work stays, so the last stage's surplus is spread over all stages.
    const double surplus_s = PassesS(stages.back()) - usual_s;
    const Scenario moved_layers = [&](const Work& work) {
      const double own_s = PassesS(stages[work.stage]);
      const double added_s = surplus_s / shape_.stages - (work.stage == shape_.stages - 1 ? surplus_s : 0);
      return Has(kPasses, work.type) && own_s > 0 ? Price{1 + added_s / own_s} : Price();
    };
    Cause cause{.kind = CauseKind::kLastStage,
                .message = fmt::format("The last stage computes {:.2f} times as long as the others, which wait for it.",
                                       PassesS(stages.back()) / usual_s),
                .fix = "Move layers from the last stage, which also computes the loss, to the earlier ones.",
                .speedup = Speedup(moved_layers, model_.costs)};
    if (shape_.dp_ranks == 1) {
      cause.evidence.emplace_back("With one DP rank, a slow GPU in the last stage would look the same.");
    }
    Report(std::move(cause), job_.last_stage_share >= kMainShare);
  }

  const JobModel& model_;
  const JobShape& shape_;
  const JobCosts& costs_;
  const JobAnalysis& job_;
  double replayed_s_;
  double lost_s_;
  Pauses pauses_;
  std::vector<SlowWorker> slow_;
  std::vector<Cause> causes_;
};

}  // namespace

std::vector<Cause> FindCauses(const JobModel& model, const JobCosts& costs, std::vector<Microbatches> passes,
                              const JobAnalysis& job) {
  return CauseFinder(model, costs, std::move(passes), job).Find();
}

}  // namespace gputriage::stragglers::operations
