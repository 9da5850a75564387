#pragma once

#include <vector>

#include "base/finding.h"
#include "thermal/assessment.h"

namespace gputriage::diagnose {

// Adds hot GPUs, hot nodes and creeping resistance. Where a GPU or node already has a finding that heat explains, the
// two become one.
std::vector<Check> CheckCooling(const std::vector<thermal::NodeAssessment>& nodes, std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
