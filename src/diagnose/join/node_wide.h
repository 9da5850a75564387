#pragma once

#include <vector>

#include "ledger/cluster.h"
#include "model/finding.h"

namespace gputriage::diagnose {

// What three or more GPUs, and most of a node, have in common is one problem of the node.
void JoinNodeWide(const ledger::Cluster& cluster, std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
