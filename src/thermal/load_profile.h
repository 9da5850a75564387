#pragma once

#include <array>
#include <optional>
#include <vector>

#include "telemetry/digest.h"

namespace gputriage::thermal {

// A log is cut into this many blocks of time. Their means are nearly independent where single samples are not.
inline constexpr std::size_t kBlockCount = 12;

// Weighted means of some of a GPU's spans.
struct OperatingPoint {
  double weight_s = 0;
  double spans = 0;
  double temp_c = 0;
  double power_w = 0;  // as the chip feels it, a little behind the reading
  double inlet_c = 0;  // 0 where it is not measured

  void Add(const OperatingPoint& other);
};

struct GpuProfile {
  bool loaded = false;  // the points cover its time under a steady load; otherwise all of its time
  OperatingPoint whole;
  std::array<OperatingPoint, kBlockCount> blocks;
  std::optional<double> unloaded_temp_c;  // where a line through its steady points meets zero power
};

struct HostProfile {
  const telemetry::HostDigest* host = nullptr;
  bool has_inlet = false;
  std::vector<GpuProfile> gpus;
  std::array<double, kBlockCount> block_day{};  // the middle of each block, in days from the start
};

// `full_power_w` is what GPUs of this kind draw when they work hard.
HostProfile ProfileHost(const telemetry::HostDigest& host, double full_power_w);

// For each span, the device's power after the lag of its heat sink. NaN where there is no reading.
std::vector<float> LaggedPower(const telemetry::Track& track, const telemetry::DeviceDigest& device, double lag_s);
inline constexpr double kUsualLagS = 15;

}  // namespace gputriage::thermal
