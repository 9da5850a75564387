#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/finding.h"
#include "report/view.h"
#include "telemetry/summary.h"

namespace gputriage::views {

// These sections are for the page only. `label` tells apart several fleets on one page, and is empty where there is
// one.

// Node-by-slot maps, and charts of the whole.
std::vector<report::Section> WholeFleetSections(const telemetry::Fleet& fleet, const telemetry::RunSummary& summary,
                                                const std::string& label = "");

// Each host, those with findings first. `is_wanted` is asked by a host's place in the fleet.
std::vector<report::Section> HostSections(const telemetry::Fleet& fleet, const telemetry::RunSummary& summary,
                                          const std::vector<Finding>& findings, const std::string& label = "",
                                          const std::function<bool(std::size_t)>& is_wanted = {});

// Both.
std::vector<report::Section> FleetSections(const telemetry::Fleet& fleet, const telemetry::RunSummary& summary,
                                           const std::vector<Finding>& findings, const std::string& label = "");

}  // namespace gputriage::views
