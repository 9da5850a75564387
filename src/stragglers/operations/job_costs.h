#pragma once

#include <optional>
#include <span>
#include <vector>

#include "stragglers/operations/replay.h"

namespace gputriage::stragglers::operations {

// What the operations of each type cost, without any replay.
struct JobCosts {
  TypeCosts ideal{};         // the paper's: means of computation, medians of communication
  TypeCosts median_ideal{};  // computation as on the median worker
  std::vector<TypeCosts> worker_means;
  // For each stage, computation as on its median worker. Stages differ by design, so these are a worker's true peers;
  // with one DP rank there are none, and the job's median stands in.
  std::vector<TypeCosts> peers;
};

JobCosts SummariseCosts(const JobModel& model);

// The costs of one worker's operations of one type in one step.
std::span<const double> CostsOf(const JobModel& model, std::size_t step, int worker, OperationType type);

// The two passes of each microbatch on one worker.
struct Microbatches {
  std::vector<double> forward_s;
  std::vector<double> backward_s;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> forward_places;  // step and operation
};

std::vector<Microbatches> PairPasses(const JobModel& model);  // by worker

std::vector<std::optional<double>> CorrelationByStage(const std::vector<Microbatches>& workers, int stages);

}  // namespace gputriage::stragglers::operations
