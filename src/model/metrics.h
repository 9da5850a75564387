#pragma once

#include <array>
#include <string_view>

#include "model/sample.h"

namespace gputriage {

enum class Dimension { kTemperature, kTempDifference, kPower, kPercent, kFrequency, kMemory, kEnergy, kTime, kNumber };

struct MetricInfo {
  std::string_view name;       // in the tidy CSV
  std::string_view node_name;  // the same for a node; empty where a node has no such metric
  Dimension dimension;
  // Readings outside this range are sentinels, or in another unit.
  double lowest;
  double highest;
};

inline constexpr double kHighestNodePowerW = 1e6;

// In the order of Metric.
inline constexpr std::array<MetricInfo, kMetricCount> kMetricInfo = {{
    {"temp_c", "inlet_temp_c", Dimension::kTemperature, -40, 150},
    {"power_w", "node_power_w", Dimension::kPower, 0, 5000},
    {"util_pct", "", Dimension::kPercent, 0, 100},
    {"sm_clock_mhz", "", Dimension::kFrequency, 0, 10000},
    {"mem_temp_c", "", Dimension::kTemperature, 1, 150},  // DCGM gives 0 for a GPU without the sensor
    {"mem_util_pct", "", Dimension::kPercent, 0, 100},
    {"mem_used_mib", "", Dimension::kMemory, 0, 1e7},
    {"mem_total_mib", "", Dimension::kMemory, 1, 1e7},
    {"mem_clock_mhz", "", Dimension::kFrequency, 0, 50000},
    {"max_sm_clock_mhz", "", Dimension::kFrequency, 1, 10000},
    {"power_limit_w", "", Dimension::kPower, 1, 5000},
    {"temp_margin_c", "", Dimension::kTempDifference, -100, 150},
    {"slowdown_temp_c", "", Dimension::kTemperature, 40, 150},
    {"fan_pct", "", Dimension::kPercent, 0, 200},
    {"xid", "", Dimension::kNumber, 0, 1e4},
    {"energy_j", "node_energy_j", Dimension::kEnergy, 0, 1e14},
    {"power_cap_time_s", "", Dimension::kTime, 0, 1e9},
    {"sw_thermal_time_s", "", Dimension::kTime, 0, 1e9},
    {"hw_thermal_time_s", "", Dimension::kTime, 0, 1e9},
    {"power_brake_time_s", "", Dimension::kTime, 0, 1e9},
}};

}  // namespace gputriage
