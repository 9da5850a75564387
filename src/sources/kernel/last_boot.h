#pragma once

#include <utility>
#include <vector>

#include "sources/kernel/copies.h"

namespace gputriage::sources::kernel {

using NumberedLogs = std::vector<std::pair<std::uint32_t, HostLog>>;  // of one host; Sighting::log has the number

// Relates logs that have only uptime to the boots that the host's dated logs show. Errors that then fall after the end
// of the dated logs are new, and get their dates. True if there were any.
bool DateFromLastBoot(NumberedLogs& logs, std::vector<Sighting>& sightings);

}  // namespace gputriage::sources::kernel
