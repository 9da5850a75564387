#pragma once

#include <vector>

#include "faults/analysis/errors.h"

namespace gputriage::faults {

// How often an error of one code is followed by another. Closeness in time is not proof of cause.
struct PropagationEdge {
  Code from;
  Code to;
  bool same_gpu = true;
  std::uint64_t followed = 0;  // errors of `from` that were followed by `to`
  std::uint64_t total = 0;     // errors of `from`
  double mean_delay_s = 0;
};

// The most travelled edges first.
std::vector<PropagationEdge> TracePropagation(const std::vector<GpuError>& errors, double window_s);

}  // namespace gputriage::faults
