#pragma once

#include <functional>
#include <vector>

#include "stragglers/operations/job_model.h"

namespace gputriage::stragglers::operations {

using TypeCosts = std::array<double, kOperationTypes>;  // seconds

// The operations that a scenario prices together.
struct Work {
  int dp_rank = 0;
  int stage = 0;
  int worker = 0;
  OperationType type = OperationType::kForward;
  bool opens_step = false;
};

// An operation costs `scale` times what was recorded, plus `fixed_s`. The default leaves it as recorded.
struct Price {
  double scale = 1;
  double fixed_s = 0;
  bool delayed = false;  // it starts after its launch delay
};

using Scenario = std::function<Price(const Work&)>;
using Selection = std::function<bool(const Work&)>;
using StepTimes = std::vector<double>;  // seconds, for each step

Scenario AsRecorded();
// The paper's fix(X) and keep(X).
Scenario EvenOut(Selection selected, const TypeCosts& ideal);
Scenario KeepOnly(Selection selected, const TypeCosts& ideal);
inline bool Everything(const Work& /*work*/) { return true; }

// Replays every step under every scenario, several scenarios in each pass.
std::vector<StepTimes> Replay(const JobModel& model, const StepCosts& costs, const std::vector<Scenario>& scenarios,
                              const StepCosts* delays = nullptr);

struct KeptAlone {
  std::vector<StepTimes> workers;
  std::vector<StepTimes> dp_ranks;
};

// keep(X) for every worker and DP rank. The ideal DP ranks of one schedule all run alike, so one stands for them all,
// and the time taken grows with the size of the trace but not with the square of the DP ranks.
KeptAlone ReplayEachAlone(const JobModel& model, const TypeCosts& ideal);

// When each operation of a step ends in the ideal replay.
std::vector<double> IdealEnds(const JobModel& model, std::size_t step, const TypeCosts& ideal);

}  // namespace gputriage::stragglers::operations
