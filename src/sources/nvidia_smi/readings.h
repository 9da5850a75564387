#pragma once

#include <functional>
#include <string_view>

#include "model/sample.h"

namespace gputriage::sources {

// The readings of one GPU of `nvidia-smi -q`, with or without -x. `text_at` gives the value at a path such as
// "temperature/gpu_temp", or nothing.
Sample ReadingsAt(const std::function<std::string_view(std::string_view path)>& text_at);

// Sets a clock event reason from its name, such as "sw_power_cap", and "Active" or "Not Active".
void SetReason(std::string_view name, std::string_view state, Sample& sample);

}  // namespace gputriage::sources
