#pragma once

#include <atomic>
#include <functional>
#include <string_view>

#include "live/actuation/actuators.h"
#include "live/control/control_config.h"

namespace gputriage::live {

using TellUser = std::function<void(std::string_view line)>;

// Runs until `stop`, and then restores what it changed. Throws Error where it cannot start.
RestoreReport RunControlLoop(const ControlConfig& config, bool apply, const std::atomic<bool>& stop,
                             const TellUser& tell);

}  // namespace gputriage::live
