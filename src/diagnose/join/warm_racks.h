#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/finding.h"
#include "thermal/assessment.h"

namespace gputriage::diagnose {

// Adds a hot_node finding for each node of a rack that is warm as a whole, for some part of the log. Judged one by one
// and over the whole log, such nodes hide each other. `rack_of` goes by short host name.
void AddNodesOfWarmRacks(const std::vector<thermal::NodeAssessment>& nodes,
                         const std::map<std::string, std::string>& rack_of, std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
