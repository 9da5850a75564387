#pragma once

#include <vector>

#include "model/finding.h"
#include "faults/analysis/study.h"

namespace gputriage::diagnose {

// "Xid 48, Xid 63 and Xid 94".
std::string DescribeChain(const faults::Incident& incident);

std::string DescribeClockOffset(const faults::ClockOffset& offset);

// Whether CheckFaults made it.
bool IsFault(const Finding& finding);

// One finding for each faulty GPU or switch, with the jobs that it killed.
std::vector<Check> CheckFaults(const FaultRecords& records, const faults::FaultStudy& study,
                               std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
