#pragma once

#include <string>
#include <vector>

#include "report/view.h"
#include "thermal/factor_study.h"

namespace gputriage::views {

// "hardware", "workload" or "hardware:workload".
std::string TermName(const thermal::FactorStudy& study, std::size_t term);
// A level for each factor.
std::vector<std::string> CellLevels(const thermal::FactorStudy& study, const stats::AnovaCell& cell);

// The value of the key `anova`.
report::Object FactorStudyData(const thermal::FactorStudy& study);

}  // namespace gputriage::views
