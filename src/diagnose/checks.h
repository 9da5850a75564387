#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/finding.h"
#include "diagnose/gpu_facts.h"

namespace gputriage::diagnose {

struct Verdict {
  bool examined = false;  // whether the data could have shown the problem; a hint may come without
  std::optional<Finding> finding;
};

// A check that looks at one GPU at a time.
struct GpuCheck {
  std::string_view name;
  std::string_view needs;  // completes "It needs ..."
  Verdict (*examine)(const GpuFacts& gpu);
  // For the one finding of a host where most GPUs have the problem.
  std::string_view on_most_gpus;  // completes "6 of 8 GPUs ..."
  std::string_view host_advice;   // empty: the advice for one GPU holds
  bool stands_alone = false;      // never the cause or symptom of what another check finds
};

GpuCheck ThermalThrottleCheck();
GpuCheck HardwareThrottleCheck();
GpuCheck FrozenSensorCheck();
GpuCheck ClockDeficitCheck();
GpuCheck SlowdownMarginCheck();

// These add their findings, and return what they covered. The first runs every GpuCheck.
std::vector<Check> CheckEachGpu(const telemetry::Fleet& fleet, std::vector<Finding>& findings);
Check CheckMissingGpus(const telemetry::Fleet& fleet, std::vector<Finding>& findings);
Check CheckLogGaps(const telemetry::Fleet& fleet, std::vector<Finding>& findings);

// One command that gives every check what it needs, so that nobody has to come back twice. Drivers from 535 on still
// accept the older name of the reasons.
inline constexpr std::string_view kCollectCommand =
    "TZ=UTC nvidia-smi "
    "--query-gpu=timestamp,index,uuid,pci.bus_id,name,temperature.gpu,power.draw,enforced.power.limit,"
    "utilization.gpu,memory.used,clocks.sm,clocks_throttle_reasons.active --format=csv -l 5 > \"$(hostname).csv\"";

}  // namespace gputriage::diagnose
