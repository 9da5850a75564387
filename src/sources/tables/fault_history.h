#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/input.h"
#include "model/records.h"

namespace gputriage::sources {

// InfiniteHBD's fault trace. An outage's category is the fault's Level, and its reason "Class: Desc".
bool IsHistoryJson(std::string_view head, const io::ReadOptions& options);
OutageHistory ReadHistoryJson(io::Input& input);

// A row for each outage, or one for each start and each end.
bool IsHistoryCsv(std::string_view head, const io::ReadOptions& options);
OutageHistory ReadHistoryCsv(io::Input& input);

// An outage that several histories hold counts once. Throws InputError when only some of them have dates.
OutageHistory MergeHistories(std::vector<OutageHistory> histories,
                             const std::map<std::string, std::string>& host_names);

}  // namespace gputriage::sources
