#include "energy/simulation/study_config.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/limits.h"
#include "base/text.h"
#include "energy/plant/site_config.h"
#include "energy/serving/profile_file.h"

namespace gputriage::simulation {
namespace {

void ReadServing(const io::ConfigTable& root, const std::filesystem::path& folder,
                 const std::optional<std::string>& profile, StudyRequest& request) {
  const io::ConfigTable table =
      root.Table("serving", {"profile", "ttft_p99", "tpot_p99", "boot_time", "restart_time", "model_error"});
  if (profile) {
    request.profile = serving::LoadProfile(*profile);
  } else if (table.Has("profile")) {
    const std::string name = table.Text("profile");
    std::error_code absent;
    const bool is_file = name.ends_with(".toml") || std::filesystem::is_regular_file(folder / name, absent);
    request.profile = serving::LoadProfile(is_file ? (folder / name).string() : name);
  }
  serving::LatencyTargets& targets = request.targets;
  targets.ttft_p99_s = table.DurationS("ttft_p99", {0.001, kSecondsPerHour}, targets.ttft_p99_s);
  targets.tpot_p99_s = table.DurationS("tpot_p99", {0.001, kSecondsPerHour}, targets.tpot_p99_s);
  request.boot_s = table.DurationS("boot_time", {0, kSecondsPerHour}, request.boot_s);
  request.restart_s = table.DurationS("restart_time", {0, kSecondsPerHour}, request.restart_s);
  request.model_error = table.Number("model_error", {0, 0.3}, request.model_error);
}

void ReadCurrent(const io::ConfigTable& root, StudyConfig& config) {
  const io::ConfigTable table =
      root.Table("current", {"instances", "gpus_per_instance", "clock_mhz", "supply_c", "metered_kwh"});
  const serving::Profile& profile = config.request.profile;
  FixedFleet fleet;
  fleet.gpus_per_instance = static_cast<int>(table.Integer("gpus_per_instance", {1, 1024}));
  if (std::ranges::find(profile.sizes, fleet.gpus_per_instance) == profile.sizes.end()) {
    std::vector<std::string> sizes;
    sizes.reserve(profile.sizes.size());
    for (const int size : profile.sizes) sizes.push_back(std::to_string(size));
    table.Fail("gpus_per_instance", fmt::format("must be a size that the profile covers ({})", Join(sizes, ", ")));
  }
  fleet.instances =
      static_cast<int>(table.Integer("instances", {1, static_cast<double>(kMaxGpus) / fleet.gpus_per_instance}));
  fleet.clock_mhz = table.Number("clock_mhz", {profile.lowest_mhz, profile.highest_mhz}, profile.highest_mhz);
  if (table.Has("supply_c")) fleet.supply_c = table.Number("supply_c", {5, 50});
  if (table.Has("metered_kwh")) config.metered_kwh = table.Number("metered_kwh", {0.001, 1e12});
  config.request.current = fleet;
}

}  // namespace

StudyConfig ReadStudyConfig(const std::string& path, const std::optional<std::string>& profile) {
  std::vector<std::string> keys = plant::SiteTableNames();
  keys.insert(keys.end(), {"serving", "current"});
  const io::ConfigTable root = io::ConfigTable::Load(path, keys);
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  StudyConfig config;
  config.request.site = plant::ReadSite(root, folder.string());
  ReadServing(root, folder, profile, config.request);
  if (root.Has("current")) ReadCurrent(root, config);
  return config;
}

}  // namespace gputriage::simulation
