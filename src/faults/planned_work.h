#pragma once

#include <string>
#include <vector>

#include "model/records.h"

namespace gputriage::faults {

// Whether each outage's kind, reason or category marks it as planned. `pattern` is a regular expression, matched
// without regard to case; empty for the default. Throws UsageError when it is not valid.
std::vector<bool> MarkPlanned(const std::vector<Outage>& outages, const std::string& pattern);

}  // namespace gputriage::faults
