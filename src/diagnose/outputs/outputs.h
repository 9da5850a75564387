#pragma once

#include <vector>

#include "diagnose/evidence.h"

namespace gputriage::diagnose {

// Says why each job whose output was given died, hung or slowed down. Gives no check where there is no output. It
// looks among `findings` for what went wrong on the job's nodes at that time.
std::vector<Check> CheckJobOutputs(const Evidence& evidence, const ledger::Cluster& cluster,
                                   std::vector<Finding>& findings);

// Finds the nodes on which different users' jobs fail far more often than chance allows, by their records alone.
void CheckFailingNodes(const Evidence& evidence, const ledger::Cluster& cluster, std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
