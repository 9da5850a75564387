#pragma once

#include <string>
#include <vector>

#include "history/database.h"
#include "ledger/cluster.h"

namespace gputriage::history {

struct SilentHost {
  std::string name;
  TimeNs since = 0;  // the end of the last stored period that has readings of it
};

// The hosts that had readings in the week before this run's, and have none now. A run alone cannot know of them.
std::vector<SilentHost> FindSilentHosts(Database& history, const ledger::Cluster& cluster);

}  // namespace gputriage::history
