#pragma once

#include <array>
#include <optional>
#include <vector>

#include "telemetry/digest.h"

namespace gputriage::thermal {

// A log is cut into this many blocks of time. Their means are nearly independent where single samples are not.
inline constexpr std::size_t kBlockCount = 12;

// A last day with less time under load says nothing by itself.
inline constexpr double kLeastLastDayS = 4 * kSecondsPerHour;

// Weighted means of some of a GPU's readings.
struct OperatingPoint {
  double weight_s = 0;
  double readings = 0;
  double temp_c = 0;
  double power_w = 0;  // as the chip feels it, a little behind the reading
  double inlet_c = 0;  // 0 where it is not measured

  void Add(const OperatingPoint& other);
};

struct GpuProfile {
  bool loaded = false;  // the points cover its time under a steady load; otherwise all of its time
  OperatingPoint whole;
  std::array<OperatingPoint, kBlockCount> blocks;
  OperatingPoint last_day;                // under a steady load, in a log of several days
  std::optional<double> unloaded_temp_c;  // where a line through its steady points meets zero power
};

struct HostProfile {
  const telemetry::HostDigest* host = nullptr;
  bool has_inlet = false;
  std::vector<GpuProfile> gpus;
  std::array<Interval, kBlockCount> block_times{};

  double BlockDay(std::size_t block) const {
    return ToSeconds(block_times[block].from / 2 + block_times[block].until / 2 - block_times[0].from) / kSecondsPerDay;
  }
};

// `full_power_w` is what GPUs of this kind draw when they work hard.
HostProfile ProfileHost(const telemetry::HostDigest& host, double full_power_w);

// For each span, the device's power after the lag of its heat sink. NaN where there is no reading.
std::vector<float> LaggedPower(const telemetry::Track& track, const telemetry::DeviceDigest& device, double lag_s);
inline constexpr double kUsualLagS = 15;

}  // namespace gputriage::thermal
