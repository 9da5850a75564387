#pragma once

#include <string_view>

#include "io/input.h"
#include "model/records.h"

namespace gputriage::sources {

// The output of `sacctmgr show event`. An outage's category is the node's state, such as DOWN or DRAIN.
bool IsNodeEvents(std::string_view head, const io::ReadOptions& options);
OutageHistory ReadNodeEvents(io::Input& input);

}  // namespace gputriage::sources
