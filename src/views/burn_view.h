#pragma once

#include "report/view.h"
#include "telemetry/burn_verdict.h"

namespace gputriage::views {

report::View BurnView(const telemetry::BurnTest& test, const telemetry::BurnVerdict& verdict);

}  // namespace gputriage::views
