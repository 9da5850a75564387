#pragma once

#include <vector>

#include "faults/analysis/study.h"
#include "model/finding.h"

namespace gputriage::diagnose {

// "Xid 48, Xid 63 and Xid 94".
std::string DescribeChain(const faults::Incident& incident);

// Whether CheckFaults made it.
bool IsFault(const Finding& finding);

// One finding for each faulty GPU or switch, with the jobs that it killed.
std::vector<Check> CheckFaults(const FaultRecords& records, const faults::FaultStudy& study,
                               std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
