#pragma once

#include <set>
#include <vector>

#include "stragglers/operations/job_costs.h"

namespace gputriage::stragglers::operations {

// Stalls that look like Python's garbage collector: a forward pass far longer than its backward pass explains, or a
// traced collection far longer than the usual one.
struct Pauses {
  struct Pause {
    std::uint32_t step = 0;
    std::uint32_t operation = 0;
    double length_s = 0;
  };

  std::vector<Pause> all;
  std::set<int> workers;
  std::size_t backward_stalls = 0;  // the same test the other way round, which the collector does not explain
};

// Also takes the pauses out of `workers`, so that they are not mistaken for a slow GPU.
Pauses ExtractPauses(const JobModel& model, std::vector<Microbatches>& workers);

StepCosts CostsWithout(const Pauses& pauses, const JobModel& model);

}  // namespace gputriage::stragglers::operations
