#pragma once

#include <span>
#include <vector>

#include "ledger/survey.h"
#include "model/finding.h"

namespace gputriage::diagnose {

// One finding for the gaps of a host, or of hosts that share them.
Check CheckLogGaps(const telemetry::Fleet& fleet, std::span<const ledger::Survey> surveys,
                   std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
