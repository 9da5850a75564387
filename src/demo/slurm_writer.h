#pragma once

#include <string>

#include "demo/history.h"

namespace gputriage::demo {

// As `TZ=UTC sacct -a -D -P` prints it.
std::string SacctRecords(const Scenario& scenario, const History& history);
// As `TZ=UTC sacctmgr -P show event` prints it.
std::string SacctmgrEvents(const Scenario& scenario, const History& history);

}  // namespace gputriage::demo
