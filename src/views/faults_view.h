#pragma once

#include "faults/analysis/study.h"
#include "report/view.h"

namespace gputriage::views {

// The kernel logs' and job records' part. Availability and survival are added to it.
report::View FaultsView(const FaultRecords& records, const faults::FaultStudy& study);

}  // namespace gputriage::views
