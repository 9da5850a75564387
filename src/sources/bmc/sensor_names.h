#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gputriage::sources {

// The lower-case words and numbers of a name: "PSU1_InputPower" gives psu, 1, input, power.
std::vector<std::string> NameWords(std::string_view name);

// Whether a chassis or a meter is named after a part of a node: a GPU tray, a processor, a supply.
bool NamesComponent(std::string_view name);

// Vendors name sensors as they like, so a name counts only when every word of it is known to fit.
// Gives the best names for the whole node's power among sensors in watts. More than one means that it is ambiguous.
std::vector<std::string> NodePowerSensors(const std::vector<std::string>& names);
// The best name for the air at the node's inlet among temperature sensors, or empty.
std::string InletSensor(const std::vector<std::string>& names);

// BMCs say 0 W or 65,535 W when they do not know.
constexpr bool IsRealNodePower(double power_w) { return power_w > 0 && power_w != 65535; }
// They say 0, -128 or 255 for an absent temperature sensor.
constexpr bool IsRealInlet(double temp_c) { return temp_c != 0 && temp_c > -50 && temp_c < 100; }

}  // namespace gputriage::sources
