#pragma once

#include <vector>

#include "stragglers/operations/job_costs.h"

namespace gputriage::stragglers::operations {

struct SlowWorker {
  int worker = 0;
  double ratio = 1;  // of its passes' time to its peers'
};

// Workers whose passes take longer than their peers' by more than the luck of their microbatches explains. Worst first.
std::vector<SlowWorker> FindSlowWorkers(const JobShape& shape, const std::vector<Microbatches>& workers);

}  // namespace gputriage::stragglers::operations
