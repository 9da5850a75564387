#pragma once

#include "live/actuation/actuators.h"
#include "live/control/local_layer.h"

namespace gputriage::live {

// Turns advice into writes, and its absence into handing back.
class ControlWriter {
 public:
  // `gpus` are each instance's positions in Nvml::Gpus().
  ControlWriter(const ControlConfig& config, const std::vector<std::vector<std::size_t>>& gpus, Actuators& actuators)
      : config_(config), gpus_(gpus), actuators_(actuators), holds_(gpus.size()) {}

  void WriteInstances(std::span<const std::optional<InstanceAdvice>> advice, double now_s);
  // Whether something of it has yet to be handed back. Until then its GPUs must stay in `gpus`.
  bool Holds(std::size_t instance) const { return holds_[instance].any; }
  // Whether its last routing was refused, or is someone else's now.
  bool RoutingFails(std::size_t instance) const { return holds_[instance].routing_fails; }
  void WriteCooling(const std::optional<plant::CoolingSetting>& setting, double now_s);

 private:
  struct Hold {
    bool any = false;
    bool clocks = false;
    double retry_at_s = 0;
    bool routing_fails = false;
  };

  void HandBack(std::size_t instance, double now_s);
  void Write(std::size_t instance, const InstanceAdvice& advice);

  const ControlConfig& config_;
  const std::vector<std::vector<std::size_t>>& gpus_;
  Actuators& actuators_;
  std::vector<Hold> holds_;  // by instance
  double cooling_at_s_ = -HUGE_VAL;
};

}  // namespace gputriage::live
