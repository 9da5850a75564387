#pragma once

#include <optional>

#include "cli/command.h"
#include "devices/bmc.h"

namespace gputriage::cli {

FlagGroup BmcFlags();

// Nothing unless --bmc is given: no address is assumed.
std::optional<devices::BmcOptions> ReadBmcFlags(const Arguments& arguments);

}  // namespace gputriage::cli
