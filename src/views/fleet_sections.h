#pragma once

#include <string>
#include <vector>

#include "model/finding.h"
#include "report/view.h"
#include "telemetry/summary.h"

namespace gputriage::views {

// The page-only sections of a fleet: node-by-slot maps, charts of the whole, then each host, those with findings first.
// `label` tells apart several fleets on one page, and is empty where there is one.
std::vector<report::Section> FleetSections(const telemetry::Fleet& fleet, const telemetry::RunSummary& summary,
                                           const std::vector<Finding>& findings, const std::string& label = "");

}  // namespace gputriage::views
