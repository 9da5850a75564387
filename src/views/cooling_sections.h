#pragma once

#include <vector>

#include "report/view.h"
#include "thermal/assessment.h"

namespace gputriage::views {

// Node-by-slot maps, raw and corrected, and temperature against power. For the page only.
report::Section CoolingMaps(const std::vector<thermal::NodeAssessment>& nodes);
// The spread of the nodes, its parts, and its course over time.
report::Section SpreadSection(const std::vector<thermal::NodeAssessment>& nodes, bool with_page);
report::Section ExcessSection(const std::vector<thermal::NodeAssessment>& nodes);

}  // namespace gputriage::views
