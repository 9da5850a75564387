#pragma once

#include <vector>

#include "live/serve/node_state.h"

namespace gputriage::live {

// Adds what the driver says at this moment, which no log shows as soon: that it hangs, or has lost a GPU.
void AddDriverFindings(const NodeState& state, bool driver_is_late, TimeNs now, std::vector<Finding>& findings);

// Health checks select by severity, and must not drain a node for what is over or silenced. Sorts the gravest first.
void LowerWhatNeedsNoAction(std::vector<Finding>& findings);

}  // namespace gputriage::live
