#pragma once

#include "faults/analysis/study.h"
#include "report/value.h"

namespace gputriage::views {

// The JSON keys of a study.
report::Object FaultData(const FaultRecords& records, const faults::FaultStudy& study);
report::Object CodeFigures(const faults::Code& code, const faults::CodeTally& tally, const faults::Rates& rates,
                           const faults::FaultStudy& study);

// Positions of at most `most` incidents: the hardware's first, and the latest first among those.
std::vector<std::size_t> LeadingIncidents(const faults::FaultStudy& study, std::size_t most);

}  // namespace gputriage::views
