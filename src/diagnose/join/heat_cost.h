#pragma once

#include <span>
#include <vector>

#include "ledger/survey.h"
#include "model/finding.h"

namespace gputriage::diagnose {

// A clock a few percent down is no finding by itself. On a GPU that is known to be too hot, it is what the heat costs.
void AddHeatCosts(const ledger::Cluster& cluster, std::span<const ledger::Survey> surveys,
                  std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
