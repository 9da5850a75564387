#pragma once

#include <optional>
#include <string>
#include <vector>

#include "devices/http_server.h"
#include "devices/url.h"
#include "energy/control/controller.h"
#include "live/actuation/actuator_config.h"

namespace gputriage::live {

// Replicas of one model, all of one size.
struct PoolConfig {
  std::string name;
  serving::Profile profile;
  serving::LatencyTargets targets;
  double boot_s = 0;
  int gpus_per_replica = 0;
  int max_replicas = 0;
  bool powers_off = false;  // otherwise max_replicas is always asked for
  double stale_after_s = 60;
  std::string matchers;            // select its replicas in Prometheus; empty where they are the listed instances
  std::string discovery_matchers;  // select its engines on this machine; empty where they are listed
  std::vector<int> canary_gpus;    // sorted. Where there are any, only the instances within them are controlled

  bool HasCanary() const { return !canary_gpus.empty(); }
  // The engines that were discovered on one machine say nothing about the whole pool's size.
  bool PlansReplicas() const { return discovery_matchers.empty() || !matchers.empty(); }
};

struct InstanceConfig {
  std::string name;
  std::size_t pool = 0;
  devices::Url metrics_url;
  std::vector<int> gpus;
  std::string haproxy_server;  // BACKEND/SERVER, or empty

  // A place that is kept for an engine to be discovered.
  bool Vacant() const { return gpus.empty(); }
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
  devices::HttpOptions agent_http;
  std::optional<double> dew_point_c;
  std::optional<devices::Url> dew_point_url;
  std::string dew_point_metric;
  std::optional<devices::Url> meter_url;
  std::string meter_metric;
};

// What control.toml says. Times are the controller's, which pass `time_scale` times as fast as real ones.
struct ControlConfig {
  plant::Site site;  // its ranges of supply and flow are narrowed to what the listed points allow
  bool sets_flow = true;
  double period_s = 0.2;
  double stale_after_s = 5;
  double time_scale = 1;
  std::optional<devices::HttpServerOptions> listen;
  std::optional<devices::Url> prometheus_url;
  devices::HttpOptions prometheus_http;
  std::vector<PoolConfig> pools;
  std::vector<InstanceConfig> instances;
  LoopConfig loop;
  ActuatorConfig actuators;

  const PoolConfig& PoolOf(std::size_t instance) const { return pools[instances[instance].pool]; }
  bool Controls(std::size_t instance) const;  // false for one that a canary is compared with
  bool Discovers() const;
  double DiscoveryStaleAfterS() const;
};

// Throws InputError.
ControlConfig ReadControlConfig(const std::string& path);
// Only what restoring needs, so that a missing site file or profile does not stand in its way.
ActuatorConfig ReadActuatorsOnly(const std::string& path);

}  // namespace gputriage::live
