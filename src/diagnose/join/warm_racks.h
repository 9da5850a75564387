#pragma once

#include <vector>

#include "ledger/cluster.h"
#include "model/finding.h"
#include "thermal/assessment.h"

namespace gputriage::diagnose {

// Adds a hot_node finding for each node of a rack that is warm as a whole, for some part of the log. Judged one by one
// and over the whole log, such nodes hide each other.
void AddNodesOfWarmRacks(const ledger::Cluster& cluster, const std::vector<thermal::NodeAssessment>& nodes,
                         std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
