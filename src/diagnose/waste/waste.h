#pragma once

#include <span>
#include <vector>

#include "diagnose/evidence.h"
#include "ledger/survey.h"

namespace gputriage::diagnose {

// Finds the jobs that hung, lay idle, left GPUs unused or starved them. One owner's many cases become one finding.
Check CheckWaste(const Evidence& evidence, const ledger::Cluster& cluster, std::span<const ledger::Survey> surveys,
                 std::vector<Finding>& findings);

// Finds the nodes that have long been out of service for no reason that the evidence shows.
void CheckDrains(const Evidence& evidence, const ledger::Cluster& cluster, std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
