#pragma once

#include <atomic>
#include <functional>

#include "live/actuation/actuators.h"

namespace gputriage::live {

// Until `stop`, and once more then, restores what a dead controller has left in the journal. It does nothing while
// one runs. `tell` hears of each attempt. Returns whether the last left nothing undone.
bool GuardJournal(const ActuatorConfig& config, const std::atomic<bool>& stop,
                  const std::function<void(const RestoreReport&)>& tell);

}  // namespace gputriage::live
