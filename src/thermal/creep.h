#pragma once

#include <optional>
#include <span>

#include "model/symptoms.h"

namespace gputriage::thermal {

// A steady rise in a GPU's log resistance against its neighbours'. `rise_c` is how far it runs above its base
// temperature.
std::optional<ThermalCreep> FindCreep(std::span<const double> days, std::span<const double> moves, double rise_c);

}  // namespace gputriage::thermal
