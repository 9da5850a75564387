#pragma once

#include <string_view>
#include <vector>

#include "io/input.h"
#include "model/records.h"

namespace gputriage::sources {

// A row for each GPU: how long it served, and whether it died. A year is 365.25 days.
bool IsLifetimeTable(std::string_view head, const io::ReadOptions& options);
LifetimeTable ReadLifetimes(io::Input& input);

// A group that one table lacks is empty in its rows.
LifetimeTable MergeLifetimes(std::vector<LifetimeTable> tables);

}  // namespace gputriage::sources
