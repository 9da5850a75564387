#pragma once

#include <string>
#include <vector>

#include "report/view.h"
#include "telemetry/run_table.h"

namespace gputriage::views {

// Puts the study's answer and sections first in the view, and adds the key `anova`, which is null without factors.
// Where the view has no main table, the cell means become it.
void AddFactorStudy(const telemetry::RunTable& table, const std::vector<std::string>& factors, report::View& view);

}  // namespace gputriage::views
