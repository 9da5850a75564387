#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ledger/cluster.h"

namespace gputriage::diagnose {

// A GPU that stood out among a job's own. Only a trace can show that the others waited for it.
struct Suspect {
  std::string host;
  GpuIdentity gpu;
  std::optional<double> clock_deficit;  // under load, as a share of the median of the job's GPUs of its model
  std::optional<double> throttled_share;
  std::optional<double> idle_share;
  bool shared_node = false;  // the GPU may have been another job's
  double score = 0;
};

// Likeliest first.
std::vector<Suspect> RankSuspects(const ledger::Cluster& cluster, const Allocation& job);

}  // namespace gputriage::diagnose
