#pragma once

#include "live/actuation/actuators.h"
#include "live/control/canary.h"
#include "live/control/local_layer.h"

namespace gputriage::live {

// What the controller wants now.
struct ControlState {
  bool applies = false;
  std::vector<std::optional<InstanceAdvice>> instances;
  std::vector<std::optional<int>> replicas;  // by pool
  std::optional<plant::CoolingSetting> cooling;
  double clocks_saved_j = 0;  // modelled
  double cooling_saved_j = 0;
  ActuatorStatus actuators;
  std::vector<bool> stale;  // by instance
  std::vector<CanaryComparison> canaries;
  std::vector<bool> fallen_back;  // by pool
  bool discovery_is_stale = false;
};

// Prometheus text. Advice has names of its own, so that nothing acts on it by accident.
std::string ControlMetrics(const ControlConfig& config, const ControlState& state);

// A sentence on what following the advice would have saved.
std::string DescribeSaving(const ControlState& state, double elapsed_s);

}  // namespace gputriage::live
