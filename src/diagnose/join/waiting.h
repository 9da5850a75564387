#pragma once

#include <vector>

#include "ledger/cluster.h"
#include "model/finding.h"

namespace gputriage::diagnose {

// A slow GPU in a job that moves in step also costs the GPUs that wait for it. A job moves in step if its GPUs pause
// together.
void AddWaitingGpus(const JobTable& jobs, const ledger::Cluster& cluster, std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
