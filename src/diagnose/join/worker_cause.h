#pragma once

#include "diagnose/join/job_run.h"

namespace gputriage::diagnose {

// Why a worker's GPU is slow, as far as its other findings and its telemetry say.
struct WorkerCause {
  std::string cause;  // heat, power_cap, clock or hardware
  GpuIdentity gpu;
  std::optional<std::size_t> finding;  // that is the same problem
  std::string sentence;
  bool lined_up = false;  // the two are known to have coincided
};

std::optional<WorkerCause> FindWorkerCause(const Seat& seat, std::optional<Period> traced,
                                           const std::vector<Finding>& findings, const FleetIndex& fleet);

}  // namespace gputriage::diagnose
