#include "live/control/control_config.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"
#include "serving/profile_file.h"
#include "simulation/study_config.h"

namespace gputriage::live {
namespace {

using io::ConfigTable;

ConfigTable Load(const std::string& path) {
  ConfigTable::Keys keys = ActuatorTableNames();
  keys.insert(keys.end(), {"profile", "ttft_p99", "tpot_p99", "period", "stale_after", "boot_time", "site", "listen",
                           "time_scale", "instance", "loop", "node"});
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

// The site file is simulate's, and what it says about serving holds unless this file says otherwise.
void ReadModels(const ConfigTable& root, const std::filesystem::path& folder, ControlConfig& config) {
  simulation::StudyRequest study;
  if (root.Has("site")) study = simulation::ReadStudyConfig((folder / root.Text("site")).string(), {}).request;
  config.site = study.site;
  config.profile = study.profile;
  if (root.Has("profile")) {
    const std::filesystem::path file = folder / root.Text("profile");
    std::error_code absent;
    config.profile = serving::LoadProfile(is_regular_file(file, absent) ? file.string() : root.Text("profile"));
  }
  config.targets = {root.DurationS("ttft_p99", {0.001, kSecondsPerHour}, study.targets.ttft_p99_s),
                    root.DurationS("tpot_p99", {0.001, kSecondsPerHour}, study.targets.tpot_p99_s)};
  config.boot_s = root.DurationS("boot_time", {0, kSecondsPerHour}, study.boot_s);
}

void ReadInstances(const ConfigTable& root, ControlConfig& config) {
  std::set<std::string> names;
  std::set<std::string> servers;
  std::set<double> gpus;
  for (const ConfigTable& table :
       root.Tables("instance", {"name", "metrics_url", "gpus", "haproxy_backend", "haproxy_server"})) {
    InstanceConfig instance{.name = ReadNewName(table, names),
                            .metrics_url = ReadUrl(table, "metrics_url", "/metrics")};
    for (const double gpu : table.Numbers("gpus", {0, 1023})) {
      if (gpu != std::floor(gpu) || !gpus.insert(gpu).second)
        table.Fail("gpus", "must be whole numbers, and a GPU belongs to one instance");
      instance.gpus.push_back(static_cast<int>(gpu));
    }
    if (std::ranges::count(config.profile.sizes, std::ssize(instance.gpus)) == 0)
      table.Fail("gpus",
                 fmt::format("lists {}, a size that the profile does not cover", Count(instance.gpus.size(), "GPU")));
    if (table.Has("haproxy_backend") || table.Has("haproxy_server")) {
      instance.haproxy_server = table.Text("haproxy_backend") + "/" + table.Text("haproxy_server");
      if (!servers.insert(instance.haproxy_server).second) table.Fail("haproxy_server", "belongs to another instance");
    }
    config.instances.push_back(std::move(instance));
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

void ReadLoop(const ConfigTable& root, bool liquid, LoopConfig& loop) {
  const ConfigTable table = root.Table(
      "loop", {"racks", "stale_after", "prometheus_url", "dew_point_c", "dew_point_url", "dew_point_metric"});
  const std::vector<std::string> racks = table.Texts("racks");
  if (racks.empty()) table.Fail("racks", "must list every rack that the loop cools, under [loop]");
  loop.stale_after_s = table.DurationS("stale_after", {1, 600}, loop.stale_after_s);
  if (table.Has("prometheus_url")) loop.prometheus_url = ReadUrl(table, "prometheus_url", "");
  ReadDewPoint(table, liquid, loop);
  std::set<std::string> names;
  for (const ConfigTable& node : root.Tables("node", {"name", "rack", "gpu_count", "agent_url"})) {
    loop.nodes.push_back({ReadNewName(node, names), node.Choice("rack", racks),
                          static_cast<std::size_t>(node.Integer("gpu_count", {1, 1024}))});
    if (node.Has("agent_url") || !loop.prometheus_url)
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

}  // namespace

ControlConfig ReadControlConfig(const std::string& path) {
  const ConfigTable root = Load(path);
  ControlConfig config;
  ReadModels(root, std::filesystem::path(path).parent_path(), config);
  config.period_s = root.DurationS("period", {0.01, 10}, config.period_s);
  config.stale_after_s = root.DurationS("stale_after", {config.period_s, 600}, std::max(5.0, 3 * config.period_s));
  config.time_scale = root.Number("time_scale", {1, 10000}, 1);
  config.listen = root.Text("listen", "");
  config.actuators = ReadActuatorConfig(root);
  ReadInstances(root, config);
  if (root.Has("loop") || root.Has("node")) {
    ReadLoop(root, config.site.liquid, config.loop);
    if (const PointConfig* supply = config.actuators.Point(PointRole::kSupplyC))
      NarrowSupplyRange(root, *supply, config.site);
  }
  if (config.instances.empty() && config.loop.nodes.empty())
    throw InputError(fmt::format("{} has nothing to control. Add an [[instance]], or a [loop] with its nodes.", path));
  return config;
}

ActuatorConfig ReadActuatorsOnly(const std::string& path) { return ReadActuatorConfig(Load(path)); }

control::ControllerSettings SettingsFor(const ControlConfig& config) {
  std::set<std::size_t> sizes;
  std::size_t local_gpus = 0;
  std::size_t loop_gpus = 0;
  for (const InstanceConfig& instance : config.instances) {
    sizes.insert(instance.gpus.size());
    local_gpus += instance.gpus.size();
  }
  for (const NodeConfig& node : config.loop.nodes) loop_gpus += node.gpu_count;
  return {.targets = config.targets,
          .pool = {static_cast<int>(config.instances.size()), sizes.empty() ? 0 : static_cast<int>(*sizes.begin())},
          .fleet_gpus = static_cast<int>(std::max(local_gpus, loop_gpus)),
          .boot_s = config.boot_s,
          .sets_clocks = local_gpus > 0,
          .plans = sizes.size() == 1,
          .sets_cooling = loop_gpus > 0,
          .coordinated = true,
          .paces_prompts = false};
}

}  // namespace gputriage::live
