#pragma once

#include <optional>

#include "report/view.h"
#include "views/usage_groups.h"

namespace gputriage::views {

// Of the findings, it lists only the waste.
report::View UsageView(const UsageGroups& sums, const ledger::Books& books, const ledger::Prices& prices,
                       const std::vector<Finding>& findings);

}  // namespace gputriage::views
