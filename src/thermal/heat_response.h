#pragma once

#include <optional>
#include <vector>

#include "telemetry/digest.h"
#include "thermal/heat_model.h"

namespace gputriage::thermal {

// How a span's readings lie in time. Each reading's power is taken to have held since the reading before.
struct Pace {
  double lead_s = 0;  // from the last span to this one's first reading
  double step_s = 0;  // between its readings
  double rounds = 1;

  double LengthS() const { return lead_s + step_s * (rounds - 1); }
  bool operator==(const Pace&) const = default;
};

// The share of a lag's distance from its input that is left at a span's end, and on average over its readings.
struct Decay {
  double at_end = 0;
  double mean = 0;
};
Decay DecayOver(const Pace& pace, double time_constant_s);

// What a host's GPUs share, for each span.
struct HostDrive {
  explicit HostDrive(const telemetry::HostDigest& host);

  const telemetry::Track* track;
  std::vector<Pace> paces;
  std::vector<double> total_power_w;
  std::vector<double> inlet_c;  // smoothed; empty where it was not measured through the log
  std::size_t powered_gpus = 0;
  double span_s = 0;  // the median
  double covered_s = 0;
};

// One GPU's inputs for each span.
struct GpuDrive {
  GpuDrive(const HostDrive& host, const telemetry::DeviceDigest& gpu);

  std::vector<double> power_w;  // the last known, where it is missing; empty if there is none
  // The same half a second later. NVML's power is often a mean over the past second, which trails the heat. Empty where
  // spans are too long to show that.
  std::vector<double> advanced_power_w;
  std::vector<double> others_power_w;  // the mean of the node's other GPUs; 0 without any
  std::vector<std::size_t> usable;     // the spans with temperature and power that do not just follow a gap
};

// A GPU's temperature as fitted: its model at the flow that it had, and what the node's other GPUs add.
struct HeatResponse {
  std::vector<Pole> poles;     // fastest first
  std::optional<Pole> others;  // on their mean power; negative where their load speeds up the fans
  double constant_c = 0;       // above the inlet if it `follows_inlet`
  bool follows_inlet = false;
  bool advances_power = false;

  // With every GPU of the node at the same power.
  double ResistanceCPerW() const;
};

// Runs free: the GPU's measured temperature is not an input. A value for each span.
std::vector<double> Predict(const HeatResponse& response, const HostDrive& host, const GpuDrive& gpu);

}  // namespace gputriage::thermal
