#include "stragglers/operations/fix.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "stats/descriptive.h"
#include "stragglers/operations/metrics.h"

namespace gputriage::stragglers::operations {
namespace {

TypeSet TypesNamed(const std::vector<std::string>& names, TypeSet present) {
  auto known = TypeFamilies(present);
  for (std::size_t i = 0; i < kOperationTypes; ++i) {
    const auto type = static_cast<OperationType>(i);
    if (Has(present, type)) known[std::string(Name(type))] = SetOf(type);
  }
  TypeSet types = 0;
  for (const std::string& name : names) {
    if (!known.contains(name)) {
      std::vector<std::string> choices;
      choices.reserve(known.size());
      for (const auto& entry : known) choices.push_back(entry.first);
      throw UsageError(
          fmt::format("--fix: the job has no operation type {}. Choose from {}.", Quoted(name), Join(choices, ", ")));
    }
    types |= known[name];
  }
  return types;
}

std::vector<bool> Flags(const std::vector<int>& chosen, int count, std::string_view noun) {
  std::vector<bool> flags(count);
  for (const int value : chosen) {
    if (value < 0 || value >= count) {
      throw UsageError(fmt::format("--fix: the job has no {} {}. Choose from 0 to {}.", noun, value, count - 1));
    }
    flags[value] = true;
  }
  return flags;
}

std::vector<bool> WorkerFlags(const std::vector<int>& ranks, const std::vector<Worker>& workers) {
  std::vector<bool> flags(workers.size());
  for (const int rank : ranks) {
    const auto found = std::ranges::find(workers, rank, &Worker::rank);
    if (found == workers.end()) {
      const auto nearest = std::ranges::min_element(
          workers, {}, [&](const Worker& worker) { return std::abs(std::int64_t{worker.rank} - rank); });
      throw UsageError(fmt::format("--fix: the trace has no rank {}. The nearest is rank {}.", rank, nearest->rank));
    }
    flags[found - workers.begin()] = true;
  }
  return flags;
}

}  // namespace

FixResult TryFix(const JobModel& model, const JobCosts& costs, const JobAnalysis& job, const FixRequest& request) {
  const auto workers = WorkerFlags(request.ranks, job.workers);
  const auto dp_ranks = Flags(request.dp_ranks, model.shape.dp_ranks, "DP rank");
  const auto stages = Flags(request.stages, model.shape.stages, "stage");
  const TypeSet types = TypesNamed(request.types, model.shape.types);
  const Selection chosen = [&](const Work& work) {
    return workers[work.worker] || dp_ranks[work.dp_rank] || stages[work.stage] || Has(types, work.type);
  };
  const auto times =
      Replay(model, model.costs, {AsRecorded(), EvenOut(chosen, costs.ideal), EvenOut(chosen, costs.median_ideal)});
  const double replayed_s = stats::Mean(times[0]);
  return {stats::Mean(times[1]), replayed_s / stats::Mean(times[1]), replayed_s / stats::Mean(times[2])};
}

}  // namespace gputriage::stragglers::operations
