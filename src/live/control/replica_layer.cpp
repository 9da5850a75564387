#include "live/control/replica_layer.h"

#include <fmt/core.h>

#include "base/text.h"

namespace gputriage::live {
ReplicaLayer::Watch::Watch(const ControlConfig& config, const PoolConfig& pool)
    : controller(pool.profile, config.site,
                 {.targets = pool.targets,
                  .pool = {pool.max_replicas, pool.gpus_per_replica},
                  .fleet_gpus = pool.max_replicas * pool.gpus_per_replica,
                  .boot_s = pool.boot_s,
                  .plans = pool.powers_off}),
      all_replicas{.gpus = pool.gpus_per_replica} {}

ReplicaLayer::ReplicaLayer(const ControlConfig& config) : config_(config) {
  for (const PoolConfig& pool : config.pools) watches_.emplace_back(config, pool);
}

void ReplicaLayer::Note(std::size_t pool, const std::string& replica, const devices::EngineMetrics& metrics,
                        double now_s) {
  auto& [engine, at_s] = watches_[pool].replicas[replica];
  const control::Activity before = engine.Load().total;
  engine.Add(metrics, at_s = now_s);
  watches_[pool].all_replicas.total.Add(engine.Load().total.Since(before));
}

void ReplicaLayer::Step(double now_s, double step_s) {
  std::vector<control::InstanceCommand> unused;
  for (std::size_t pool = 0; pool < watches_.size(); ++pool) {
    Watch& watch = watches_[pool];
    // All that a replica counted during a long silence would look like one burst.
    std::erase_if(watch.replicas,
                  [&](const auto& replica) { return now_s - replica.second.at_s > config_.pools[pool].stale_after_s; });
    if (!watch.replicas.empty()) watch.controller.Govern(step_s, {&watch.all_replicas, 1}, unused);
  }
}

std::vector<std::optional<int>> ReplicaLayer::Advice() const {
  std::vector<std::optional<int>> replicas;
  replicas.reserve(watches_.size());
  for (const Watch& watch : watches_)
    replicas.push_back(watch.replicas.empty() ? std::nullopt : std::optional(watch.controller.WantedPool().instances));
  return replicas;
}

std::string ReplicaLayer::Trouble(std::size_t pool) const {
  if (!watches_[pool].replicas.empty()) return "";
  return fmt::format("Pool {} is stale: no replica gives plausible vLLM or SGLang metrics.",
                     Quoted(config_.pools[pool].name));
}

}  // namespace gputriage::live
