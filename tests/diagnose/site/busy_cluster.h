#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "diagnose/site/site.h"

namespace gputriage::test::site {

struct BusyTruth {
  Books whole;
  std::map<std::string, Books> by_user;
  std::map<std::string, Books> by_namespace;
  std::map<std::string, Books> by_job;
};

// Five days of a seeded synthetic cluster. Six Slurm nodes are shared by jobs of 1 to 8 GPUs, with arrays and requeues,
// and sacct does not say which GPUs they held. Two Kubernetes nodes have pod labels. The monitoring has a gap, one node
// is drained for a day, and Slurm writes a local time that is two hours ahead.
BusyTruth WriteBusyCluster(std::uint64_t seed, const ScratchDir& dir);

}  // namespace gputriage::test::site
