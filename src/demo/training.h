#pragma once

#include <string>
#include <vector>

#include "demo/simulation.h"

namespace gputriage::demo {

struct TracedKernel {
  std::string_view name;
  bool is_all_reduce = false;
  TimeNs launch = 0;
  TimeNs start = 0;
  TimeNs end = 0;
};

struct TracedStep {
  TimeNs start = 0;
  TimeNs synchronize = 0;  // when the host, having launched everything, begins to wait
  TimeNs end = 0;
  std::vector<TracedKernel> kernels;
};

struct TracedRank {
  std::string host;
  int gpu = 0;
  std::vector<TracedStep> steps;
};

// A few steps of data-parallel training from `time_s` on, in rank order. Each GPU computes at the pace of the clock
// that its telemetry shows at that time.
std::vector<TracedRank> SimulateTraining(const Scenario& scenario, const std::vector<NodeLog>& logs, const Job& job,
                                         double time_s);

}  // namespace gputriage::demo
