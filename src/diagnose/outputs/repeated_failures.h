#pragma once

#include <string>
#include <vector>

#include "ledger/cluster.h"
#include "model/finding.h"

namespace gputriage::diagnose {

// Adds the jobs' failures to the findings. Several jobs that one node killed in one way are that node's problem.
void AddFailures(std::vector<Finding> failures, const std::vector<JobOutput>& outputs, const ledger::Cluster& cluster,
                 std::vector<Finding>& findings);

// As the other evidence spells it. Empty for an address, which no scheduler takes for a node's name.
std::string NodeCalled(const ledger::Cluster& cluster, const std::string& host);

}  // namespace gputriage::diagnose
