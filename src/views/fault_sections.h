#pragma once

#include <vector>

#include "faults/analysis/study.h"
#include "report/view.h"

namespace gputriage::views {

// The latest incidents and their timeline. Nothing when there are none.
std::optional<report::Section> IncidentSection(const FaultRecords& records, const faults::FaultStudy& study);
// That, and rates, groups, months, jobs, propagation and the worst nodes, as far as there is something to show.
std::vector<report::Section> FaultSections(const FaultRecords& records, const faults::FaultStudy& study);

// "1,200 h (900 to 1,700)", "over 340 h", or empty.
std::string DescribeMtbe(const faults::Mtbe& mtbe);

}  // namespace gputriage::views
