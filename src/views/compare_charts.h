#pragma once

#include <vector>

#include "report/view.h"
#include "telemetry/comparison.h"

namespace gputriage::views {

// The saving and throughput by workload, then each workload's two runs laid over each other.
std::vector<report::Section> CompareCharts(const telemetry::Comparison& comparison, const telemetry::RunTable& table);

}  // namespace gputriage::views
