#include "stragglers/operations/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "stats/descriptive.h"

namespace gputriage::stragglers::operations {
namespace {

// Replays of the whole job for one worker or DP rank each are limited to the likeliest.
constexpr std::size_t kMostCandidates = 64;
constexpr double kLaunchGapWorthExplaining = 1.03;

struct NamedSelection {
  std::string name;
  Selection selected;
};

std::vector<NamedSelection> ByType(const JobShape& shape, bool opening_apart) {
  std::vector<NamedSelection> parts;
  for (const auto& [name, types] : TypeFamilies(shape.types)) {
    parts.push_back({name, [set = types, opening_apart](const Work& work) {
                       return Has(set, work.type) && !(opening_apart && work.opens_step);
                     }});
  }
  if (opening_apart) parts.push_back({"first-op", &Work::opens_step});
  return parts;
}

std::vector<NamedSelection> By(int Work::*field, const std::vector<int>& values) {
  std::vector<NamedSelection> parts;
  parts.reserve(values.size());
  for (const int value : values) {
    parts.push_back({std::to_string(value), [=](const Work& work) { return work.*field == value; }});
  }
  return parts;
}

std::vector<int> Below(int count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

// The `most` numbers below `count` with the highest keys, in ascending order.
template <typename Key>
std::vector<int> Highest(int count, std::size_t most, const Key& key) {
  std::vector<int> chosen = Below(count);
  std::ranges::stable_sort(chosen, std::greater(), key);
  chosen.resize(std::min(most, chosen.size()));
  std::ranges::sort(chosen);
  return chosen;
}

Part MakePart(std::string name, const StepTimes& times, const StepTimes& base) {
  Part part{std::move(name), stats::Mean(times) / stats::Mean(base), times};
  for (std::size_t step = 0; step < base.size(); ++step) part.step_slowdowns[step] /= base[step];
  return part;
}

// With `delays`, each part in turn has its launch delays; without, each in turn keeps its costs.
std::vector<Part> Decompose(const JobModel& model, const std::vector<NamedSelection>& selections,
                            const TypeCosts& ideal, const StepTimes& base, const StepCosts* delays = nullptr) {
  std::vector<Scenario> scenarios;
  for (const NamedSelection& part : selections) {
    const Scenario delayed = [&part](const Work& work) { return Price{.delayed = part.selected(work)}; };
    scenarios.push_back(delays == nullptr ? KeepOnly(part.selected, ideal) : delayed);
  }
  const auto times = Replay(model, model.costs, scenarios, delays);
  std::vector<Part> parts(times.size());
  for (std::size_t i = 0; i < times.size(); ++i) parts[i] = MakePart(selections[i].name, times[i], base);
  return parts;
}

void AttributeLaunchDelays(const JobModel& model, const StepTimes& replayed, JobAnalysis& job) {
  const StepCosts delays = LaunchDelays(model);
  std::vector<double> totals_s(model.shape.dp_ranks);
  for (std::size_t step = 0; step < delays.size(); ++step) {
    for (std::size_t i = 0; i < delays[step].size(); ++i)
      totals_s[model.steps[step].rows[i]->dp_rank] += delays[step][i];
  }
  const auto dp_ranks = Highest(model.shape.dp_ranks, kMostCandidates, [&](int i) { return totals_s[i]; });
  if (dp_ranks.size() < totals_s.size()) {
    job.assumptions.push_back(
        fmt::format("Launch delays are attributed only to the {} DP ranks that have the most.", dp_ranks.size()));
  }
  job.launch_by_type = Decompose(model, ByType(model.shape, true), {}, replayed, &delays);
  job.launch_by_dp_rank = Decompose(model, By(&Work::dp_rank, dp_ranks), {}, replayed, &delays);
  job.launch_by_stage = Decompose(model, By(&Work::stage, Below(model.shape.stages)), {}, replayed, &delays);
}

void MeasureWorkers(const JobModel& model, const JobCosts& costs, const StepTimes& ideal, JobAnalysis& job) {
  const KeptAlone kept = ReplayEachAlone(model, costs.ideal);
  for (std::size_t dp_rank = 0; dp_rank < kept.dp_ranks.size(); ++dp_rank) {
    job.by_dp_rank.push_back(MakePart(std::to_string(dp_rank), kept.dp_ranks[dp_rank], ideal));
  }
  const int stages = model.shape.stages;
  for (std::size_t i = 0; i < job.workers.size(); ++i) {
    Part alone = MakePart("", kept.workers[i], ideal);
    job.workers[i].slowdown = alone.slowdown;
    job.workers[i].step_slowdowns = std::move(alone.step_slowdowns);
    job.workers[i].approximate_slowdown =
        std::min(job.by_dp_rank[i / stages].slowdown, job.by_stage[i % stages].slowdown);
  }
}

// A worker stands out when it alone costs the step 5%, and half as much again as any other.
std::optional<int> SlowestRank(const std::vector<Worker>& workers, std::size_t step) {
  constexpr double kLeastExcess = 0.05;
  constexpr double kLeastLead = 1.5;
  double worst = 0;
  double second = 0;
  int rank = 0;
  for (const Worker& worker : workers) {
    const double excess = worker.step_slowdowns[step] - 1;
    second = std::max(second, std::min(worst, excess));
    if (excess > worst) rank = worker.rank;
    worst = std::max(worst, excess);
  }
  if (workers.size() < 2 || worst < kLeastExcess || worst < kLeastLead * second) return std::nullopt;
  return rank;
}

void MeasureRemedies(const JobModel& model, const JobCosts& costs, double replayed_s, double ideal_s,
                     JobAnalysis& job) {
  const int count = model.shape.Workers();
  const auto worst = Highest(count, (3 * count + 99) / 100, [&](int i) {
    return std::pair(job.workers[i].approximate_slowdown, -job.workers[i].rank);
  });
  const auto candidates = Highest(count, kMostCandidates, [&](int i) { return job.workers[i].slowdown; });
  std::vector<Scenario> scenarios{
      EvenOut([&](const Work& work) { return std::ranges::binary_search(worst, work.worker); }, costs.ideal),
      EvenOut([&](const Work& work) { return work.stage == model.shape.stages - 1; }, costs.ideal)};
  for (const int worker : candidates) scenarios.push_back(ReplaceWorkers({worker}, costs));
  const auto times = Replay(model, model.costs, scenarios);
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    job.workers[candidates[i]].speedup_if_replaced = replayed_s / stats::Mean(times[i + 2]);
  }
  constexpr double kLeastLossToShare = 1e-3;
  if (replayed_s - ideal_s < kLeastLossToShare * ideal_s) return;
  const auto share = [&](const StepTimes& fixed) { return (replayed_s - stats::Mean(fixed)) / (replayed_s - ideal_s); };
  job.worker_share = share(times[0]);
  job.last_stage_share = model.shape.stages == 1 ? 0 : share(times[1]);
}

}  // namespace

std::map<std::string, TypeSet> TypeFamilies(TypeSet present) {
  std::map<std::string, TypeSet> families;
  for (std::size_t i = 0; i < kOperationTypes; ++i) {
    const auto type = static_cast<OperationType>(i);
    std::string name(Name(type));
    if (Has(kForwardTransfers, type)) name = "forward-pp-comm";
    if (Has(kBackwardTransfers, type)) name = "backward-pp-comm";
    if (Has(present, type)) families[name] |= SetOf(type);
  }
  return families;
}

Scenario ReplaceWorkers(std::vector<int> workers, const JobCosts& costs) {
  std::ranges::sort(workers);
  return [workers = std::move(workers), &costs](const Work& work) {
    const bool replaced = std::ranges::binary_search(workers, work.worker);
    return replaced ? Price{0, costs.peers[work.stage][Index(work.type)]} : Price();
  };
}

void MeasureJob(const JobModel& model, const JobCosts& costs, JobAnalysis& job) {
  const auto times = Replay(model, model.costs,
                            {AsRecorded(), EvenOut(Everything, costs.ideal), EvenOut(Everything, costs.median_ideal)});
  if (std::ranges::any_of(times, [](const StepTimes& steps) { return std::ranges::min(steps) <= 0; })) return;
  const StepTimes& replayed = times[0];
  const StepTimes& ideal = times[1];
  for (const StepModel& step : model.steps) job.traced_s += step.actual_s;
  const double actual_s = job.traced_s / static_cast<double>(model.steps.size());
  const double replayed_s = stats::Mean(replayed);
  const double ideal_s = stats::Mean(ideal);
  job.actual_step_s = actual_s;
  job.replayed_step_s = replayed_s;
  job.ideal_step_s = ideal_s;
  job.slowdown = replayed_s / ideal_s;
  job.slowdown_median_ideal = replayed_s / stats::Mean(times[2]);
  job.discrepancy = std::abs(1 - replayed_s / actual_s);
  job.by_type = Decompose(model, ByType(model.shape, false), costs.ideal, ideal);
  job.by_stage = Decompose(model, By(&Work::stage, Below(model.shape.stages)), costs.ideal, ideal);
  MeasureWorkers(model, costs, ideal, job);
  MeasureRemedies(model, costs, replayed_s, ideal_s, job);
  if (actual_s >= kLaunchGapWorthExplaining * replayed_s) AttributeLaunchDelays(model, replayed, job);
  for (std::size_t i = 0; i < model.steps.size(); ++i) {
    const StepModel& step = model.steps[i];
    job.steps.push_back({step.number, step.actual_s, replayed[i], ideal[i], SlowestRank(job.workers, i)});
  }
}

}  // namespace gputriage::stragglers::operations
