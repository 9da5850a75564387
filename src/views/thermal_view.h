#pragma once

#include <vector>

#include "report/view.h"
#include "thermal/assessment.h"

namespace gputriage::views {

// Spread and excess. `nodes` has the hosts of `runs`, in order. Heat models and the factor study are added to it.
report::View ThermalView(const std::vector<telemetry::Run>& runs, const std::vector<thermal::NodeAssessment>& nodes,
                         bool with_page);

}  // namespace gputriage::views
