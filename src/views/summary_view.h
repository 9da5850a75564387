#pragma once

#include <vector>

#include "report/view.h"
#include "telemetry/digest.h"

namespace gputriage::views {

// Charts are built only `with_page`.
report::View SummaryView(const std::vector<telemetry::Run>& runs, bool with_page);

}  // namespace gputriage::views
