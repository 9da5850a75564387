#pragma once

#include "report/view.h"

namespace gputriage::report::html {

// The first screen, without the fleet.
Object EncodeOverview(const Overview& overview, const std::string& unexamined);

// Every node's place on the map comes first, and then as many nodes' phases as fit. `notes` gets what was left out.
Object EncodeFleet(const FleetPicture& fleet, std::size_t bytes, Array& notes);

}  // namespace gputriage::report::html
