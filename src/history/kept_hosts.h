#pragma once

#include <string>
#include <vector>

#include "history/database.h"
#include "ledger/cluster.h"

namespace gputriage::history {

// One run's sources may give a host's full name, and the next run's its short one.

// The names in the history that may be this host's: its own if that is there, and otherwise the short or full ones.
std::vector<std::string> KeptSpellings(Database& history, const std::string& host);

// The name under which this host is kept.
std::string KeptHostName(Database& history, const ledger::Cluster& cluster, const std::string& host);

}  // namespace gputriage::history
