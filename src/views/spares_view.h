#pragma once

#include <optional>

#include "faults/spares.h"
#include "report/view.h"

namespace gputriage::views {

report::View SparesView(const faults::SparesPlan& plan, const std::optional<faults::Availability>& history);

}  // namespace gputriage::views
