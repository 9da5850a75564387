#pragma once

#include <span>
#include <vector>

#include "ledger/survey.h"
#include "model/finding.h"

namespace gputriage::diagnose {

// Finds the GPUs that fell silent or died, and the hosts with fewer than their like. Those get their missing slots.
Check CheckMissingGpus(ledger::Cluster& cluster, std::span<const ledger::Survey> surveys,
                       std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
