#include "live/control/discovery.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "live/control/sources.h"

namespace gputriage::live {
namespace {

constexpr std::string_view kGpuOwnerMetric = "DCGM_FI_DEV_GPU_TEMP";

std::string FirstLabelOf(io::JsonValue series, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const std::string_view value = SeriesLabel(series, name); !value.empty()) return std::string(value);
  }
  return "";
}

template <class T>
bool HaveAnyInCommon(const std::set<T>& a, const std::set<T>& b) {
  return std::ranges::find_first_of(a, b) != a.end();
}

std::optional<devices::Url> MetricsUrlAt(const std::string& address) {
  try {
    devices::Url url = devices::ParseUrl("http://" + address);
    if (!url.port || !url.path.empty()) return std::nullopt;
    url.path = "/metrics";
    return url;
  } catch (const UsageError&) {
    return std::nullopt;
  }
}

}  // namespace

struct EngineDiscovery::Pod {
  std::string space;
  std::string name;
  std::set<int> gpus;
  bool has_slice = false;
  std::set<std::size_t> pools;  // none: it is no engine of ours
  std::set<std::string> addresses;
};

EngineDiscovery::EngineDiscovery(const ControlConfig& config, std::vector<GpuIdentity> gpus)
    : config_(config), gpus_(std::move(gpus)), prometheus_(OpenPrometheus(config)) {
  std::erase_if(gpus_, [](const GpuIdentity& gpu) { return gpu.uuid.empty() || !gpu.index; });
}

// A bare selector ends a series with its pod. The bound on its age is for servers that are not told of such ends.
std::string EngineDiscovery::Current(const std::string& selector) const {
  return fmt::format("(time() - timestamp({}) < {:.3f})", selector,
                     config_.DiscoveryStaleAfterS() / config_.time_scale);
}

void EngineDiscovery::AskForGpus(std::vector<Pod>& pods, std::vector<std::string>& alerts) {
  std::vector<std::string> uuids;
  uuids.reserve(gpus_.size());
  for (const GpuIdentity& gpu : gpus_) uuids.push_back(gpu.uuid);
  const std::string query = Current(fmt::format("{}{{UUID=~{}}}", kGpuOwnerMetric, devices::PromqlAnyOf(uuids)));
  bool any = false;
  prometheus_->Ask("query", {{"query", query}}).Member("result").ForEachItem([&](io::JsonValue series) {
    const auto gpu = std::ranges::find(gpus_, SeriesLabel(series, "UUID"), &GpuIdentity::uuid);
    if (gpu == gpus_.end()) return;
    any = true;
    // Unless the scrape honours labels, `pod` is the exporter's own.
    const Pod seen{FirstLabelOf(series, {"exported_namespace", "pod_namespace", "namespace"}),
                   FirstLabelOf(series, {"exported_pod", "pod_name", "pod"})};
    if (seen.name.empty()) return;
    auto pod = std::ranges::find_if(pods, [&](const Pod& p) { return p.space == seen.space && p.name == seen.name; });
    if (pod == pods.end()) pod = pods.insert(pod, seen);
    pod->gpus.insert(gpu->index.value_or(0));
    pod->has_slice = pod->has_slice || !SeriesLabel(series, "GPU_I_ID").empty();
  });
  if (!any) {
    alerts.push_back(fmt::format("No engine can be found: Prometheus has no recent {} with the UUID of a GPU here.",
                                 kGpuOwnerMetric));
  }
}

void EngineDiscovery::AskForEngines(std::size_t pool, std::vector<Pod>& pods) {
  std::vector<std::string> names;
  names.reserve(pods.size());
  for (const Pod& pod : pods) names.push_back(pod.name);
  std::vector<std::string> parts;
  parts.reserve(devices::kEnginePrefixes.size());
  for (const std::string_view prefix : devices::kEnginePrefixes) {
    parts.push_back(Current(fmt::format("{}{}{{{},pod=~{}}}", prefix,
                                        prefix.starts_with("vllm") ? "num_requests_running" : "num_running_reqs",
                                        config_.pools[pool].discovery_matchers, devices::PromqlAnyOf(names))));
  }
  prometheus_->Ask("query", {{"query", Join(parts, " or ")}}).Member("result").ForEachItem([&](io::JsonValue series) {
    for (Pod& pod : pods) {
      if (pod.space != SeriesLabel(series, "namespace") || pod.name != SeriesLabel(series, "pod")) continue;
      pod.pools.insert(pool);
      pod.addresses.emplace(SeriesLabel(series, "instance"));
    }
  });
}

// A wrong guess would slow someone else's work.
std::string EngineDiscovery::WhyLeftAlone(const Pod& pod, const std::vector<Pod>& pods) const {
  if (pod.pools.size() > 1) return "it matches more than one pool";
  if (pod.addresses.size() > 1) return "it is scraped at more than one address";
  if (!MetricsUrlAt(*pod.addresses.begin())) return "its instance label is not HOST:PORT";
  if (pod.has_slice) return "it has a MIG slice, and a clock is the whole card's";
  for (const Pod& other : pods) {
    if (&other == &pod) continue;
    if (HaveAnyInCommon(pod.gpus, other.gpus)) return "another pod has one of its GPUs too";
    if (HaveAnyInCommon(pod.addresses, other.addresses)) return "another pod has its address too";
  }
  const int size = config_.pools[*pod.pools.begin()].gpus_per_replica;
  if (std::ssize(pod.gpus) == size) return "";
  return fmt::format("it has {} here, and gpus_per_replica is {}", Count(pod.gpus.size(), "GPU"), size);
}

DiscoveredEngines EngineDiscovery::Read() {
  DiscoveredEngines found;
  std::vector<Pod> pods;
  try {
    AskForGpus(pods, found.alerts);
    for (std::size_t pool = 0; pool < config_.pools.size() && !pods.empty(); ++pool) {
      if (!config_.pools[pool].discovery_matchers.empty()) AskForEngines(pool, pods);
    }
  } catch (const SystemError& error) {
    return {.alerts = {fmt::format("No engine can be found: {}", error.what())}};
  }
  std::vector<InstanceConfig>& instances = found.instances.emplace();
  for (const Pod& pod : pods) {
    if (pod.pools.empty()) continue;
    const std::string name = fmt::format("{}/{}", pod.space, pod.name);
    if (const std::string reason = WhyLeftAlone(pod, pods); !reason.empty()) {
      found.alerts.push_back(fmt::format("Pod {} is left alone: {}.", Quoted(name), reason));
      continue;
    }
    instances.push_back({name,
                         *pod.pools.begin(),
                         MetricsUrlAt(*pod.addresses.begin()).value_or(devices::Url()),
                         {pod.gpus.begin(), pod.gpus.end()}});
  }
  return found;
}

}  // namespace gputriage::live
