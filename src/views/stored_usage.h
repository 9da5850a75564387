#pragma once

#include <optional>
#include <vector>

#include "history/database.h"
#include "report/view.h"
#include "views/usage_groups.h"

namespace gputriage::views {

// The usage of a period that the history holds, and how it moved.
report::View StoredUsageView(history::Database& history, const TimeWindow& window, const ledger::Prices& prices,
                             std::optional<Grouping> asked, const std::vector<Finding>& findings);

}  // namespace gputriage::views
