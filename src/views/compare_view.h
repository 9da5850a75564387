#pragma once

#include "report/view.h"
#include "telemetry/fleet_saving.h"

namespace gputriage::views {

report::View CompareView(const telemetry::Comparison& comparison, const telemetry::RunTable& table,
                         const telemetry::FleetAssumptions& fleet, bool with_page);

}  // namespace gputriage::views
