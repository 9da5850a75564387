#pragma once

#include "live/recorder.h"

namespace gputriage::live {

// Everything in a recording's run.json.
struct RunDetails {
  std::string host;
  std::vector<GpuIdentity> gpus;
  double interval_s = 0;
  std::optional<TimeNs> started;
  std::optional<TimeNs> ended;
  std::string program;
  std::optional<int> exit_status;
  std::string node_power_source;
  std::vector<devices::GpuHealth> latest_health;
  RunFacts facts;
  RecordingResult result;
};

// The host, its CPU and its GPUs' identity and health.
RunDetails DescribeMachine(const devices::Nvml& nvml);
// The mean of the GPUs, if each of them is seen to be idle.
std::optional<double> IdleGpuPowerW(const devices::Nvml& nvml, const std::vector<devices::GpuHealth>& health);

std::string ToJson(const RunDetails& details);

}  // namespace gputriage::live
