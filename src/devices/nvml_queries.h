#pragma once

#include <string_view>

#include "devices/nvml.h"
#include "devices/nvml_api.h"

namespace gputriage::devices::nvml {

// The value that `function(arguments..., &value)` gives, if it succeeds.
template <typename Value, typename Call, typename... Arguments>
std::optional<Value> Ask(const Call& function, Arguments... arguments) {
  Value value{};
  return function(arguments..., &value) == kSuccess ? std::optional(value) : std::nullopt;
}

std::optional<double> Decode(const FieldValue& value);
std::optional<SlowdownFields> SlowdownFieldsOf(std::string_view driver_version);

// The readings that do not change while the driver is loaded, and which reasons the GPU can report.
Sample ReadConstants(const Api& api, Device device);
GpuReading ReadSensors(const Api& api, Device device, const Sample& constants);
GpuHealth ReadHealth(const Api& api, Device device);

}  // namespace gputriage::devices::nvml
