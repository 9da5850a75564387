#pragma once

#include <optional>
#include <string_view>

namespace gputriage::sources {

enum class SensorUnit { kOther, kWatts, kCelsius };

struct SensorRow {
  std::string_view name;
  SensorUnit unit = SensorUnit::kOther;
  std::optional<double> value;  // only in watts or degrees
};

// A row of ipmitool's `sdr`, `sdr elist`, `sdr type` or `sensor`, with or without -c.
std::optional<SensorRow> ParseSensorRow(std::string_view line);

inline constexpr std::string_view kDcmiPowerLabel = "Instantaneous power reading";

// The watts on the first line of `dcmi power reading`. The minimum, maximum and average after it cover a window of the
// BMC's choosing, which can be days, so they are of no use.
std::optional<double> ParseDcmiPower(std::string_view line);

// For a sensor's value and the name of its unit: "77 degrees F" gives 25 and kCelsius.
void SetSensorReading(std::string_view value, std::string_view unit, SensorRow& row);

}  // namespace gputriage::sources
