#pragma once

#include <vector>

#include "diagnose/evidence.h"

namespace gputriage::diagnose {

// Adds a finding for each slow or hung traced job, with its seat, its cause and its cost beyond the trace. It takes
// over the finding that explains it.
Check CheckTracedJobs(const Evidence& evidence, const ledger::Cluster& cluster, std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
