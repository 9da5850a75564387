#include "live/control/control_config.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"
#include "devices/prometheus_client.h"
#include "energy/serving/profile_file.h"
#include "energy/simulation/study_config.h"
#include "io/secret_file.h"

namespace gputriage::live {
namespace {

using io::ConfigTable;
using Folder = std::filesystem::path;

constexpr io::Range kLatencyRangeS{0.001, kSecondsPerHour};

ConfigTable Load(const std::string& path) {
  ConfigTable::Keys keys = ActuatorTableNames();
  keys.insert(keys.end(),
              {"profile", "ttft_p99", "tpot_p99", "period", "stale_after", "boot_time", "site", "listen", "token_file",
               "tls_cert", "tls_key", "time_scale", "prometheus", "pool", "instance", "loop", "node"});
  return ConfigTable::Load(path, keys);
}

devices::Url ReadUrl(const ConfigTable& table, std::string_view key, const std::string& usual_path) {
  const std::string text = table.Text(key);
  try {
    devices::Url url = devices::ParseUrl(text);
    if (url.path.empty()) url.path = usual_path;
    if (url.scheme == "http" || url.scheme == "https") return url;
  } catch (const UsageError&) {
    table.Fail(key, "must be a URL such as http://HOST:PORT/PATH, without a user or password");
  }
  table.Fail(key, "must start with http:// or https://");
}

std::string ReadNewName(const ConfigTable& table, std::set<std::string>& names) {
  std::string name = table.Text("name");
  if (name.empty() || !names.insert(name).second) table.Fail("name", "must be neither empty nor used twice");
  return name;
}

std::string ReadPath(const ConfigTable& table, const Folder& folder, std::string_view key) {
  return table.Has(key) ? (folder / table.Text(key)).string() : "";
}

std::string ReadToken(const ConfigTable& table, const Folder& folder, std::string_view key) {
  return table.Has(key) ? io::ReadTokenFile(key, ReadPath(table, folder, key)) : "";
}

std::optional<devices::HttpServerOptions> ReadListen(const ConfigTable& root, const Folder& folder) {
  if (!root.Has("listen")) return std::nullopt;
  devices::HttpServerOptions server = devices::ParseListenAddress(root.Text("listen"));
  server.bearer_token = ReadToken(root, folder, "token_file");
  server.certificate_file = ReadPath(root, folder, "tls_cert");
  server.key_file = ReadPath(root, folder, "tls_key");
  if (root.Has("tls_cert") != root.Has("tls_key")) root.Fail("listen", "needs both tls_cert and tls_key for TLS");
  return server;
}

void ReadPrometheus(const ConfigTable& root, const Folder& folder, ControlConfig& config) {
  if (!root.Has("prometheus")) return;
  const ConfigTable table = root.Table("prometheus", {"url", "token_file", "ca_file"});
  config.prometheus_url = ReadUrl(table, "url", "");
  config.prometheus_http = {.bearer_token = ReadToken(table, folder, "token_file"),
                            .ca_file = ReadPath(table, folder, "ca_file")};
}

// The site file, the top level and a [[pool]] may each say this, and the last one holds.
PoolConfig WithServing(PoolConfig pool, const ConfigTable& table, const Folder& folder) {
  if (table.Has("profile")) {
    const std::string file = ReadPath(table, folder, "profile");
    std::error_code absent;
    pool.profile = serving::LoadProfile(std::filesystem::is_regular_file(file, absent) ? file : table.Text("profile"));
  }
  pool.targets = {table.DurationS("ttft_p99", kLatencyRangeS, pool.targets.ttft_p99_s),
                  table.DurationS("tpot_p99", kLatencyRangeS, pool.targets.tpot_p99_s)};
  pool.boot_s = table.DurationS("boot_time", {0, kSecondsPerHour}, pool.boot_s);
  return pool;
}

void SetReplicaSize(const ConfigTable& table, std::string_view key, std::size_t gpus, PoolConfig& pool) {
  if (std::ranges::count(pool.profile.sizes, static_cast<int>(gpus)) == 0)
    table.Fail(key, fmt::format("means {}, a size that the profile does not cover", Count(gpus, "GPU")));
  if (pool.gpus_per_replica != 0 && pool.gpus_per_replica != static_cast<int>(gpus)) {
    table.Fail(key, fmt::format("means {}, but the replicas of pool {} have {}. Give each size a [[pool]]",
                                Count(gpus, "GPU"), Quoted(pool.name), pool.gpus_per_replica));
  }
  pool.gpus_per_replica = static_cast<int>(gpus);
}

std::string ReadMatchers(const ConfigTable& table, std::string_view key, bool has_prometheus) {
  std::vector<std::string> matchers;
  for (const std::string& label : table.Texts(key)) {
    const auto matcher = devices::PromqlMatcher(label);
    if (!matcher) table.Fail(key, "must each be NAME=VALUE, or have !=, =~ or !~ for the =");
    if (!has_prometheus) table.Fail(key, "needs a url under [prometheus]");
    matchers.push_back(matcher.value_or(""));
  }
  return Join(matchers, ",");
}

void AddCanaryGpus(const std::vector<int>& gpus, PoolConfig& pool) {
  pool.canary_gpus.insert(pool.canary_gpus.end(), gpus.begin(), gpus.end());
  std::ranges::sort(pool.canary_gpus);
}

void ReadCanaryGpus(const ConfigTable& table, PoolConfig& pool) {
  if (!table.Has("canary_gpus")) return;
  if (pool.discovery_matchers.empty())
    table.Fail("canary_gpus", "needs discover_labels. Give a listed [[instance]] canary = true");
  std::set<int> gpus;
  for (const double gpu : table.Numbers("canary_gpus", {0, 1023})) {
    if (gpu != std::floor(gpu)) table.Fail("canary_gpus", "must be whole numbers");
    gpus.insert(static_cast<int>(gpu));
  }
  if (std::ssize(gpus) < pool.gpus_per_replica) table.Fail("canary_gpus", "must hold at least one whole replica");
  pool.canary_gpus.assign(gpus.begin(), gpus.end());
}

PoolConfig ReadPool(const ConfigTable& table, PoolConfig pool, bool has_prometheus) {
  pool.stale_after_s = table.DurationS("stale_after", {1, 600}, pool.stale_after_s);
  pool.powers_off = table.Flag("power_off", false);
  pool.matchers = ReadMatchers(table, "prometheus_labels", has_prometheus);
  pool.discovery_matchers = ReadMatchers(table, "discover_labels", has_prometheus);
  if (table.Has("max_replicas") || !pool.matchers.empty())
    pool.max_replicas = static_cast<int>(table.Integer("max_replicas", {1, 10000}));
  if (table.Has("gpus_per_replica") || !pool.matchers.empty() || !pool.discovery_matchers.empty())
    SetReplicaSize(table, "gpus_per_replica", table.Integer("gpus_per_replica", {1, 1024}), pool);
  ReadCanaryGpus(table, pool);
  return pool;
}

void ReadInstances(const ConfigTable& root, ControlConfig& config) {
  std::set<std::string> names;
  std::set<std::string> servers;
  std::set<double> gpus;
  ConfigTable::Keys pools;
  for (const PoolConfig& pool : config.pools) pools.push_back(pool.name);
  for (const ConfigTable& table : root.Tables(
           "instance", {"name", "pool", "metrics_url", "gpus", "haproxy_backend", "haproxy_server", "canary"})) {
    if (config.Discovers()) table.Fail("name", "is listed, but a pool has discover_labels. Either list or discover");
    InstanceConfig instance{.name = ReadNewName(table, names),
                            .metrics_url = ReadUrl(table, "metrics_url", "/metrics")};
    if (table.Has("pool") || pools.size() > 1)
      instance.pool = std::ranges::find(pools, table.Choice("pool", pools)) - pools.begin();
    for (const double gpu : table.Numbers("gpus", {0, 1023})) {
      if (gpu != std::floor(gpu) || !gpus.insert(gpu).second)
        table.Fail("gpus", "must be whole numbers, and a GPU belongs to one instance");
      instance.gpus.push_back(static_cast<int>(gpu));
    }
    SetReplicaSize(table, "gpus", instance.gpus.size(), config.pools[instance.pool]);
    if (table.Flag("canary", false)) AddCanaryGpus(instance.gpus, config.pools[instance.pool]);
    if (table.Has("haproxy_backend") || table.Has("haproxy_server")) {
      instance.haproxy_server = table.Text("haproxy_backend") + "/" + table.Text("haproxy_server");
      if (!servers.insert(instance.haproxy_server).second) table.Fail("haproxy_server", "belongs to another instance");
    }
    config.instances.push_back(std::move(instance));
  }
}

void ReadPoolsAndInstances(const ConfigTable& root, const Folder& folder, const PoolConfig& usual,
                           ControlConfig& config) {
  const std::vector<ConfigTable> tables =
      root.Tables("pool", {"name", "profile", "ttft_p99", "tpot_p99", "boot_time", "stale_after", "max_replicas",
                           "power_off", "gpus_per_replica", "prometheus_labels", "discover_labels", "canary_gpus"});
  std::set<std::string> names;
  for (const ConfigTable& table : tables) {
    config.pools.push_back(ReadPool(table, WithServing(usual, table, folder), config.prometheus_url.has_value()));
    config.pools.back().name = ReadNewName(table, names);
  }
  if (tables.empty() && !root.Has("instance")) return;
  if (tables.empty()) config.pools = {usual};
  ReadInstances(root, config);
  for (std::size_t i = 0; i < config.pools.size(); ++i) {
    PoolConfig& pool = config.pools[i];
    const auto listed = static_cast<int>(std::ranges::count(config.instances, i, &InstanceConfig::pool));
    if (listed == 0 && pool.matchers.empty() && pool.discovery_matchers.empty()) {
      if (tables.empty()) root.Fail("instance", "is empty");
      tables[i].Fail("name", "names a pool with neither an [[instance]] nor prometheus_labels or discover_labels");
    }
    if (listed > 0 && std::ssize(pool.canary_gpus) == std::ptrdiff_t{listed} * pool.gpus_per_replica)
      root.Fail("instance",
                fmt::format("makes all of pool {} canaries. Leave some to compare with", Quoted(pool.name)));
    if (pool.max_replicas == 0) pool.max_replicas = std::max(1, listed);
  }
}

void ReadDewPoint(const ConfigTable& table, bool liquid, LoopConfig& loop) {
  if (table.Has("dew_point_c")) loop.dew_point_c = table.Number("dew_point_c", {-40, 40});
  if (table.Has("dew_point_url") || table.Has("dew_point_metric")) {
    if (loop.dew_point_c) table.Fail("dew_point_c", "cannot be given together with a gauge");
    loop.dew_point_url = ReadUrl(table, "dew_point_url", "/metrics");
    loop.dew_point_metric = table.Text("dew_point_metric");
  }
  if (liquid && !loop.dew_point_c && !loop.dew_point_url)
    table.Fail("dew_point_url", "or dew_point_c is needed for liquid cooling: coolant below the dew point condenses");
}

void ReadLoop(const ConfigTable& root, const Folder& folder, ControlConfig& config) {
  LoopConfig& loop = config.loop;
  const ConfigTable table =
      root.Table("loop", {"racks", "stale_after", "agent_token_file", "agent_ca_file", "dew_point_c", "dew_point_url",
                          "dew_point_metric", "meter_url", "meter_metric"});
  const std::vector<std::string> racks = table.Texts("racks");
  if (racks.empty()) table.Fail("racks", "must list every rack that the loop cools, under [loop]");
  loop.stale_after_s = table.DurationS("stale_after", {1, 600}, loop.stale_after_s);
  loop.agent_http = {.bearer_token = ReadToken(table, folder, "agent_token_file"),
                     .ca_file = ReadPath(table, folder, "agent_ca_file")};
  ReadDewPoint(table, config.site.liquid, loop);
  if (table.Has("meter_url") || table.Has("meter_metric")) {
    loop.meter_url = ReadUrl(table, "meter_url", "/metrics");
    loop.meter_metric = table.Text("meter_metric");
  }
  std::set<std::string> names;
  for (const ConfigTable& node : root.Tables("node", {"name", "rack", "gpu_count", "agent_url"})) {
    loop.nodes.push_back({ReadNewName(node, names), node.Choice("rack", racks),
                          static_cast<std::size_t>(node.Integer("gpu_count", {1, 1024}))});
    if (node.Has("agent_url") || !config.prometheus_url)
      loop.nodes.back().agent_url = ReadUrl(node, "agent_url", "/metrics");
  }
  for (const std::string& rack : racks) {
    if (std::ranges::count(loop.nodes, rack, &NodeConfig::rack) == 0)
      table.Fail("racks", fmt::format("lists {}, which has no [[node]]; every rack must be watched", Quoted(rack)));
  }
}

void NarrowSupplyRange(const ConfigTable& root, const PointConfig& point, plant::Site& site) {
  if (point.min > site.max_supply_c || point.max < site.min_supply_c) {
    root.Fail("site", fmt::format("allows a supply of {} to {} C, which lies outside the limits of {}",
                                  site.min_supply_c, site.max_supply_c, Quoted(point.name)));
  }
  site.min_supply_c = std::max(site.min_supply_c, point.min);
  site.max_supply_c = std::min(site.max_supply_c, point.max);
  site.usual_supply_c = std::clamp(site.usual_supply_c, site.min_supply_c, site.max_supply_c);
}

// A plan must not count on a set-point that cannot be written. With no point listed, both are advised.
void NarrowToPoints(const ConfigTable& root, ControlConfig& config) {
  const PointConfig* supply = config.actuators.Point(PointRole::kSupplyC);
  const PointConfig* flow = config.actuators.Point(PointRole::kFlow);
  plant::Site& site = config.site;
  config.sets_flow = flow != nullptr || supply == nullptr;
  if (supply != nullptr) NarrowSupplyRange(root, *supply, site);
  if (flow == nullptr) return;
  if (supply == nullptr) site.min_supply_c = site.max_supply_c = site.usual_supply_c;
  if (flow->max > 0) site.min_flow = std::clamp(flow->min / flow->max, site.min_flow, site.max_flow);
}

}  // namespace

bool ControlConfig::Controls(std::size_t instance) const {
  const std::vector<int>& canaries = PoolOf(instance).canary_gpus;
  return canaries.empty() || std::ranges::all_of(instances[instance].gpus,
                                                 [&](int gpu) { return std::ranges::binary_search(canaries, gpu); });
}

bool ControlConfig::Discovers() const { return std::isfinite(DiscoveryStaleAfterS()); }

double ControlConfig::DiscoveryStaleAfterS() const {
  double least_s = HUGE_VAL;
  for (const PoolConfig& pool : pools) {
    if (!pool.discovery_matchers.empty()) least_s = std::min(least_s, pool.stale_after_s);
  }
  return least_s;
}

ControlConfig ReadControlConfig(const std::string& path) {
  const ConfigTable root = Load(path);
  ControlConfig config;
  const Folder folder = Folder(path).parent_path();
  simulation::StudyRequest study;
  if (root.Has("site")) study = simulation::ReadStudyConfig(ReadPath(root, folder, "site"), {}).request;
  config.site = study.site;
  if (config.site.power_limit_series_w.values)
    root.Fail("site", "sets power_limit_kw, which only simulate can hold. Give control a site file without it");
  config.period_s = root.DurationS("period", {0.01, 10}, config.period_s);
  config.stale_after_s = root.DurationS("stale_after", {config.period_s, 600}, std::max(5.0, 3 * config.period_s));
  config.time_scale = root.Number("time_scale", {1, 10000}, 1);
  config.listen = ReadListen(root, folder);
  config.actuators = ReadActuatorConfig(root);
  ReadPrometheus(root, folder, config);
  const PoolConfig usual = WithServing({"default", study.profile, study.targets, study.boot_s}, root, folder);
  ReadPoolsAndInstances(root, folder, usual, config);
  if (root.Has("loop") || root.Has("node")) {
    ReadLoop(root, folder, config);
    NarrowToPoints(root, config);
  }
  if (config.pools.empty() && config.loop.nodes.empty()) {
    throw InputError(
        fmt::format("{} has nothing to control. Add an [[instance]], a [[pool]], or a [loop] with its nodes.", path));
  }
  return config;
}

ActuatorConfig ReadActuatorsOnly(const std::string& path) { return ReadActuatorConfig(Load(path)); }

}  // namespace gputriage::live
