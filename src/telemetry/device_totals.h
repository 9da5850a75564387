#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "telemetry/digest.h"

namespace gputriage::telemetry {

enum class EnergyMethod : std::uint8_t { kCounter, kTrapezoid, kMixed, kStated };
std::string_view Name(EnergyMethod method);

struct Energy {
  double joules = 0;  // gaps left out
  EnergyMethod method = EnergyMethod::kTrapezoid;
  double covered_s = 0;             // device-seconds that `joules` accounts for
  std::optional<double> in_gaps_j;  // what a counter gained during gaps
  std::uint32_t counter_resets = 0;
};

// Why clocks were held down. kThermal and kHardware each join several of the others, counting a moment once.
enum class Throttle : std::uint8_t { kThermal, kHardware, kPowerCap, kSwThermal, kHwThermal, kHwSlowdown, kPowerBrake };
inline constexpr std::size_t kThrottleCount = static_cast<std::size_t>(Throttle::kPowerBrake) + 1;
std::string_view Name(Throttle throttle);

struct ThrottledTime {
  double share = 0;
  std::optional<double> duration_s;  // summed over GPUs; unknown without a clock
  bool from_counter = false;
};

// From the counter where it covers about as much time as the power readings do, else by the trapezoid rule.
std::optional<Energy> EnergyOf(const DeviceDigest& device, Clock clock);
// From the driver's counter where there is one, since it sees what happens between samples, else from the reasons.
std::optional<ThrottledTime> ThrottledTimeOf(const DeviceDigest& device, Clock clock, Throttle why);

}  // namespace gputriage::telemetry
