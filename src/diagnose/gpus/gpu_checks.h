#pragma once

#include <span>
#include <vector>

#include "ledger/survey.h"
#include "model/finding.h"

namespace gputriage::diagnose {

// Runs every rule that looks at one GPU, and makes one finding of each problem. Returns what the rules covered.
std::vector<Check> CheckEachGpu(const ledger::Cluster& cluster, std::span<const ledger::Survey> surveys,
                                std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
