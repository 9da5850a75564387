#pragma once

#include <vector>

#include "report/view.h"
#include "telemetry/summary.h"

namespace gputriage::views {

// Each leaves out the columns that are unknown in every row.
report::Table RunTable(const std::vector<telemetry::RunSummary>& runs);
report::Table HostTable(const telemetry::RunSummary& run);  // hottest first
report::Table GpuTable(const telemetry::HostSummary& host);
report::Table RateTable(const std::vector<GpuThroughput>& rates);

}  // namespace gputriage::views
