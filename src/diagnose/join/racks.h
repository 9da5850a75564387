#pragma once

#include <vector>

#include "ledger/cluster.h"
#include "model/finding.h"
#include "thermal/assessment.h"

namespace gputriage::diagnose {

// Makes one finding of a rack, or of several nodes, that heated up together.
void JoinRacks(const ledger::Cluster& cluster, const std::vector<thermal::NodeAssessment>& cooling,
               std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
