#pragma once

namespace gputriage::control {

enum class Objective { kEnergy, kCarbon, kCost };

}  // namespace gputriage::control
