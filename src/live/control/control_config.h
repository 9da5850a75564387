#pragma once

#include <optional>
#include <string>
#include <vector>

#include "control/controller.h"
#include "devices/url.h"
#include "live/actuation/actuator_config.h"

namespace gputriage::live {

struct InstanceConfig {
  std::string name;
  devices::Url metrics_url;
  std::vector<int> gpus;
  std::string haproxy_server;  // BACKEND/SERVER, or empty
};

struct NodeConfig {
  std::string name;
  std::string rack;
  std::size_t gpu_count = 0;
  std::optional<devices::Url> agent_url;  // otherwise Prometheus is asked
};

struct LoopConfig {
  std::vector<NodeConfig> nodes;  // none: there is no global layer
  double stale_after_s = 60;
  std::optional<devices::Url> prometheus_url;
  std::optional<double> dew_point_c;
  std::optional<devices::Url> dew_point_url;
  std::string dew_point_metric;
};

// What control.toml says. Times are the controller's, which pass `time_scale` times as fast as real ones.
struct ControlConfig {
  serving::Profile profile;
  plant::Site site;  // its supply range is narrowed to the listed point's
  serving::LatencyTargets targets;
  double period_s = 0.2;
  double stale_after_s = 5;
  double boot_s = 600;
  double time_scale = 1;
  std::string listen;  // empty: nothing listens
  std::vector<InstanceConfig> instances;
  LoopConfig loop;
  ActuatorConfig actuators;
};

// Throws InputError.
ControlConfig ReadControlConfig(const std::string& path);
// Only what restoring needs, so that a missing site file or profile does not stand in its way.
ActuatorConfig ReadActuatorsOnly(const std::string& path);

control::ControllerSettings SettingsFor(const ControlConfig& config);

}  // namespace gputriage::live
