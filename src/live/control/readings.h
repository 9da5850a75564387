#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "devices/engine_metrics.h"

namespace gputriage::live {

// What is missing or implausible is left empty.
struct GpuState {
  std::optional<double> temp_c;
  std::optional<double> power_w;
  std::optional<double> clock_mhz;
};

// The sums and counts of an engine's latency histograms.
struct LatencySums {
  double first_token_s = 0;
  double first_tokens = 0;
  double gap_s = 0;
  double gaps = 0;
};

// What arrived for an instance since the last step.
struct InstanceReading {
  std::optional<devices::EngineMetrics> engine;
  std::vector<GpuState> gpus;
  LatencySums latency;  // of the same scrape as `engine`; read only for a canary
};

using PoolReading = std::map<std::string, devices::EngineMetrics>;  // by replica

struct NodeReading {
  std::vector<GpuState> gpus;
  std::optional<double> inlet_c;
  double age_s = 0;  // at most, when it was asked for
};

struct LoopReading {
  std::vector<NodeReading> nodes;  // in the configuration's order
  std::optional<double> dew_point_c;
  double asked_at_s = 0;
  std::optional<double> facility_w;
};

inline std::optional<double> Within(double value, double lowest, double highest) {
  return value >= lowest && value <= highest ? std::optional(value) : std::nullopt;
}

// A failed sensor often reads zero.
inline std::optional<double> PlausibleTempC(double temp_c) { return Within(temp_c, 1, 150); }
inline std::optional<double> PlausiblePowerW(double power_w) { return Within(power_w, 0, 5000); }

// The governor stops raising the clock here.
inline bool NearLimit(double temp_c, double slowdown_c) { return temp_c > slowdown_c - 4; }

}  // namespace gputriage::live
