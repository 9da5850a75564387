#pragma once

#include <span>

#include "report/view.h"
#include "telemetry/digest.h"
#include "thermal/heat_fit.h"

namespace gputriage::views {

// Appends an answer, a check, sections and the JSON key `model`. `hosts` are those that were fitted.
void AddHeatModels(std::span<const telemetry::HostDigest* const> hosts, const thermal::HeatFits& fits, bool with_page,
                   report::View& view);

}  // namespace gputriage::views
