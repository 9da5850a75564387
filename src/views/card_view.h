#pragma once

#include "history/card_record.h"
#include "report/view.h"

namespace gputriage::views {

// It is meant to leave the site, so it has only the findings about that card, and nothing of the fleet.
report::View CardView(const history::CardRecord& card, std::vector<Finding> findings, std::vector<Check> checks);

}  // namespace gputriage::views
