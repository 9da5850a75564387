#include "thermal/assessment.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/parallel.h"
#include "model/machine_size.h"
#include "thermal/node_state.h"

namespace gputriage::thermal {
namespace {

constexpr double kAssumedBaseC = 25;
constexpr double kLeastRiseC = 10;
constexpr double kLastingS = 120;
constexpr double kLastingReadings = 5;

std::string ModelOf(const telemetry::HostDigest& host) {
  return host.gpus.Empty() ? "" : host.gpus.devices.front().identity.model;
}

std::map<std::string, double> FullPowerByModel(std::span<const telemetry::HostDigest* const> hosts) {
  std::map<std::string, std::vector<double>> peaks_w;
  for (const telemetry::HostDigest* host : hosts) {
    for (const telemetry::DeviceDigest& gpu : host->gpus.devices)
      peaks_w[ModelOf(*host)].push_back(gpu[Metric::kPowerW].Max().value_or(0));
  }
  std::map<std::string, double> full_w = {{"", 0}};
  for (auto& [model, peaks] : peaks_w) full_w[model] = stats::Quantile(std::move(peaks), 0.9);
  return full_w;
}

void SetBase(NodeState& node) {
  std::vector<double> intercepts_c;
  double coolest_c = INFINITY;
  double inlet_c = 0;
  for (std::size_t i = 0; i < node.profile.gpus.size(); ++i) {
    const GpuProfile& gpu = node.profile.gpus[i];
    if (gpu.unloaded_temp_c) intercepts_c.push_back(*gpu.unloaded_temp_c);
    coolest_c = std::min(coolest_c, node.profile.host->gpus.devices[i][Metric::kTempC].Min().value_or(INFINITY));
    if (gpu.whole.readings > 0) inlet_c = gpu.whole.inlet_c;
  }
  const bool fitted = !intercepts_c.empty() && 2 * intercepts_c.size() >= node.profile.gpus.size();
  node.base_offset_c = fitted ? stats::Median(intercepts_c) : node.profile.has_inlet ? 0 : kAssumedBaseC;
  node.base_offset_c = std::min(node.base_offset_c, coolest_c - inlet_c - 1);
  node.base_error_c = fitted || node.profile.has_inlet ? 2 : 5;
  node.result.base_is_assumed = !fitted && !node.profile.has_inlet;
  node.result.base_temp_c = inlet_c + node.base_offset_c;
}

NodeState Measure(const telemetry::HostDigest& host, double full_power_w) {
  NodeState node{.profile = ProfileHost(host, full_power_w), .result = {.host = &host}};
  SetBase(node);
  for (const GpuProfile& gpu : node.profile.gpus) {
    const bool usable = gpu.whole.readings > 0 && node.RiseC(gpu.whole) > 0;
    node.log_resistance.push_back(usable ? std::optional(std::log(node.RiseC(gpu.whole) / gpu.whole.power_w))
                                         : std::nullopt);
  }
  node.slot_effect.resize(node.profile.gpus.size());
  node.expected.resize(node.profile.gpus.size());
  return node;
}

}  // namespace

bool NodeState::IsComparable(std::size_t gpu) const {
  return log_resistance[gpu] && profile.gpus[gpu].loaded && RiseC(profile.gpus[gpu].whole) >= kLeastRiseC;
}

bool NodeState::IsLasting(std::size_t gpu) const {
  return profile.gpus[gpu].whole.weight_s >= kLastingS && profile.gpus[gpu].whole.readings >= kLastingReadings;
}

std::vector<NodeAssessment> AssessCooling(std::span<const telemetry::HostDigest* const> hosts) {
  const std::map<std::string, double> full_power_w = FullPowerByModel(hosts);
  std::vector<NodeState> nodes(hosts.size());
  ParallelFor(hosts.size(), [&](std::size_t i) { nodes[i] = Measure(*hosts[i], full_power_w.at(ModelOf(*hosts[i]))); });

  std::map<std::pair<std::string, std::size_t>, std::vector<NodeState*>> alike;
  const auto is_machine = [](const NodeState& node) { return node.profile.gpus.size() <= kMostGpusInMachine; };
  for (NodeState& node : nodes) {
    if (is_machine(node)) alike[{ModelOf(*node.profile.host), node.profile.gpus.size()}].push_back(&node);
  }
  for (const auto& [kind, peers] : alike) ExpectFromPeers(peers);
  ParallelFor(nodes.size(), [&](std::size_t i) {
    if (nodes[i].result.basis != SlotBasis::kPeers && is_machine(nodes[i])) ExpectFromGroups(nodes[i]);
    JudgeGpus(nodes[i]);
    SplitSpread(nodes[i]);
  });
  for (const auto& [kind, peers] : alike) JudgeNodes(peers);

  std::vector<NodeAssessment> results;
  results.reserve(nodes.size());
  for (NodeState& node : nodes) {
    node.result.profile = std::move(node.profile);
    results.push_back(std::move(node.result));
  }
  return results;
}

}  // namespace gputriage::thermal
