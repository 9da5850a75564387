#include "energy/serving/profile_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>

#include "base/error.h"
#include "base/text.h"
#include "io/toml_config.h"

namespace gputriage::serving {
namespace {

constexpr int kVersion = 1;
constexpr io::Range kClockMhz = {50, 10000};
constexpr io::Range kTokens = {0, 1e10};
constexpr io::Range kFactor = {0.01, 100};

constexpr std::array kParameters = std::to_array<Parameter>({
    {"weights_ms", &Profile::weights_ms, Role::kTime, 1e-3, 1e5},
    {"tile_ms", &Profile::tile_ms, Role::kTime, 0, 1e5},
    {"token_ms", &Profile::token_ms, Role::kTime, 1e-6, 1e3},
    {"link_ms", &Profile::link_ms, Role::kTime, 0, 1e3},
    {"context_ms", &Profile::context_ms, Role::kTime, 0, 1},
    {"launch_ms", &Profile::launch_ms, Role::kTime, 0, 1e4},
    {"fixed_ms", &Profile::fixed_ms, Role::kTime, 0, 1e4},
    {"sequence_ms", &Profile::sequence_ms, Role::kTime, 0, 1e3},
    {"static_w", &Profile::static_w, Role::kIdlePower, 0.01, 1e4},
    {"clocked_w", &Profile::clocked_w, Role::kIdlePower, 0, 1e4},
    {"busy_static_w", &Profile::busy_static_w, Role::kBusyPower, 0, 1e4},
    {"busy_clocked_w", &Profile::busy_clocked_w, Role::kBusyPower, 0, 1e4},
    {"voltage_slope", &Profile::voltage_slope, Role::kBusyPower, 0, 5},
    {"knee", &Profile::knee, Role::kBusyPower, 0.2, 1},
    {"iteration_j", &Profile::iteration_j, Role::kBusyPower, 0, 1e4},
    {"token_j", &Profile::token_j, Role::kBusyPower, 0, 1e3},
    {"power_limit_w", &Profile::power_limit_w, Role::kSetting, 10, 1e6},
    {"attention_tokens", &Profile::attention_tokens, Role::kSetting, 100, 1e9},
    {"usable_bytes_per_gpu", &Profile::usable_bytes_per_gpu, Role::kSetting, 1e8, 1e13},
    {"model_bytes", &Profile::model_bytes, Role::kSetting, 0, 1e14},
    {"kv_bytes_per_token", &Profile::kv_bytes_per_token, Role::kSetting, 1, 1e9},
});

// Fitted by gputriage calibrate; docs/calibrate.md gives the data and the errors.
Profile A100Llama70b() {
  return {.name = "a100-llama70b",
          .sizes = {2, 4},
          .reference_mhz = 1410,
          .lowest_mhz = 510,
          .highest_mhz = 1410,
          .power_limit_w = 400,
          .largest_measured = {512, 40000, 60},
          .weights_ms = 87.06,
          .tile_ms = 60.06,
          .token_ms = 0.502,
          .link_ms = 0.06807,
          .context_ms = 0.000157,
          .launch_ms = 4.072,
          .fixed_ms = 0.09554,
          .sequence_ms = 0.001699,
          .static_w = 40,
          .clocked_w = 26,
          .busy_static_w = 55.76,
          .busy_clocked_w = 26.53,
          .voltage_slope = 1.632,
          .knee = 0.7766,
          .iteration_j = 6.222,
          .token_j = 0.07664,
          .corrections = {{1, 0.965, 1.120},
                          {16, 0.957, 1.075},
                          {32, 1.027, 1.054},
                          {48, 0.929, 0.956},
                          {64, 0.882, 0.901},
                          {80, 1.036, 1.017},
                          {96, 0.980, 0.966},
                          {112, 0.931, 0.914},
                          {128, 0.941, 0.920},
                          {192, 1.108, 1.083},
                          {256, 0.997, 0.986},
                          {320, 1.097, 1.080},
                          {384, 1.018, 0.990},
                          {448, 1.186, 1.110},
                          {512, 1.139, 1.037}}};
}

void ReadMeasuredRange(const io::ConfigTable& file, Profile& profile) {
  const auto range = file.Table("measured", {"lowest_mhz", "highest_mhz", "tokens", "context_tokens", "sequences"});
  profile.lowest_mhz = range.Number("lowest_mhz", kClockMhz);
  profile.highest_mhz = range.Number("highest_mhz", {profile.lowest_mhz, kClockMhz.high});
  profile.largest_measured = {range.Number("tokens", kTokens), range.Number("context_tokens", kTokens),
                              range.Number("sequences", kTokens)};
}

std::vector<Correction> ReadCorrections(const io::ConfigTable& file) {
  const auto table = file.Table("corrections", {"tokens", "time", "energy"});
  const auto tokens = table.Numbers("tokens", kTokens);
  const auto time = table.Numbers("time", kFactor);
  const auto energy = table.Numbers("energy", kFactor);
  if (time.size() != tokens.size() || energy.size() != tokens.size())
    table.Fail("tokens", "must be as long as the lists time and energy");
  if (std::ranges::adjacent_find(tokens, std::greater_equal()) != tokens.end()) table.Fail("tokens", "must rise");
  std::vector<Correction> corrections(tokens.size());
  for (std::size_t i = 0; i < tokens.size(); ++i) corrections[i] = {tokens[i], time[i], energy[i]};
  return corrections;
}

std::vector<int> ReadSizes(const io::ConfigTable& file, const Profile& profile) {
  std::vector<int> sizes;
  for (const double size : file.Numbers("sizes", {1, 1024})) {
    sizes.push_back(static_cast<int>(size));
    if (sizes.back() != size) file.Fail("sizes", "must hold whole numbers of GPUs");
    if (profile.KvCapacityTokens(sizes.back()) < 1)
      file.Fail("sizes", fmt::format("has {}, but model_bytes leaves so few GPUs no memory for a KV cache", size));
  }
  if (sizes.empty()) file.Fail("sizes", "must list the GPUs that an instance may have, such as [2, 4, 8]");
  std::ranges::sort(sizes);
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  return sizes;
}

Profile ReadProfile(const std::string& path) {
  io::ConfigTable::Keys keys = {"name", "sizes", "reference_mhz", "measured", "corrections"};
  for (const Parameter& parameter : kParameters) keys.emplace_back(parameter.key);
  const auto file = io::ConfigTable::Load(path, keys, kVersion);
  Profile profile;
  profile.name = Printable(file.Text("name", std::filesystem::path(path).stem().string()));
  profile.reference_mhz = file.Number("reference_mhz", kClockMhz);
  for (const Parameter& parameter : kParameters)
    profile.*parameter.member = file.Number(parameter.key, {parameter.low, parameter.high});
  ReadMeasuredRange(file, profile);
  profile.corrections = ReadCorrections(file);
  profile.sizes = ReadSizes(file, profile);
  if (profile.IdlePowerW(1, profile.lowest_mhz) >= profile.power_limit_w)
    file.Fail("power_limit_w", "must be above what an idle GPU draws");
  return profile;
}

template <typename Items, typename Pick>
std::string ListText(const Items& items, Pick pick) {
  std::vector<std::string> numbers;
  numbers.reserve(items.size());
  for (const auto& item : items) numbers.push_back(fmt::format("{:.6g}", 1.0 * std::invoke(pick, item)));
  return "[" + Join(numbers, ", ") + "]";
}

}  // namespace

std::span<const Parameter> ProfileParameters() { return kParameters; }

std::vector<std::string> BuiltInProfileNames() { return {Profile().name, A100Llama70b().name}; }

Profile LoadProfile(const std::string& name_or_path) {
  for (const Profile& profile : {Profile(), A100Llama70b()}) {
    if (profile.name == name_or_path) return profile;
  }
  std::error_code unreadable;
  if (!std::filesystem::exists(name_or_path, unreadable) && !unreadable) {
    const std::vector<std::string> names = BuiltInProfileNames();
    const std::string nearest = NearestWord(name_or_path, names);
    throw InputError(fmt::format(
        "{} is neither a file nor a built-in profile. Those are {}; gputriage calibrate makes others.{}",
        Quoted(name_or_path), Join(names, " and "), nearest.empty() ? "" : " Did you mean " + nearest + "?"));
  }
  return ReadProfile(name_or_path);
}

std::string ProfileFileText(const Profile& profile, const std::vector<std::string>& fitted) {
  std::string text = fmt::format(
      "# Latency and power against clock, from gputriage calibrate. Correct the assumed values that you know.\n"
      "version = {}\nsizes = {}  # GPUs in an instance\nreference_mhz = {:.6g}\n",
      kVersion, ListText(profile.sizes, std::identity()), profile.reference_mhz);
  for (const Parameter& parameter : kParameters) {
    text += fmt::format("{} = {:.6g}  # {}\n", parameter.key, profile.*parameter.member,
                        std::ranges::find(fitted, parameter.key) != fitted.end() ? "fitted" : "assumed");
  }
  const Batch& largest = profile.largest_measured;
  text += fmt::format(
      "\n[measured]\nlowest_mhz = {:.6g}\nhighest_mhz = {:.6g}\ntokens = {:.0f}\ncontext_tokens = {:.0f}\nsequences = "
      "{:.0f}\n",
      profile.lowest_mhz, profile.highest_mhz, largest.tokens, largest.context_tokens, largest.sequences);
  if (profile.corrections.empty()) return text;
  return text +
         fmt::format(
             "\n[corrections]  # fitted factors, by tokens in the iteration\ntokens = {}\ntime = {}\nenergy = {}\n",
             ListText(profile.corrections, &Correction::tokens),
             ListText(profile.corrections, &Correction::time_factor),
             ListText(profile.corrections, &Correction::energy_factor));
}

}  // namespace gputriage::serving
