#pragma once

#include <memory>

#include "devices/prometheus_client.h"
#include "live/control/control_config.h"
#include "model/gpu_identity.h"

namespace gputriage::live {

struct DiscoveredEngines {
  std::optional<std::vector<InstanceConfig>> instances;  // nothing where Prometheus gave no answer
  std::vector<std::string> alerts;                       // a sentence each
};

// Finds the engines on this machine's GPUs: dcgm-exporter's series say which pod has a GPU, and an engine's say where
// that pod is scraped.
class EngineDiscovery {
 public:
  EngineDiscovery(const ControlConfig& config, std::vector<GpuIdentity> gpus);
  DiscoveredEngines Read();

 private:
  struct Pod;
  void AskForGpus(std::vector<Pod>& pods, std::vector<std::string>& alerts);
  void AskForEngines(std::size_t pool, std::vector<Pod>& pods);
  std::string Current(const std::string& selector) const;
  std::string WhyLeftAlone(const Pod& pod, const std::vector<Pod>& pods) const;

  const ControlConfig& config_;
  std::vector<GpuIdentity> gpus_;
  std::unique_ptr<devices::PrometheusClient> prometheus_;
};

}  // namespace gputriage::live
