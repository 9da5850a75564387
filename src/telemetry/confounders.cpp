#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/text.h"
#include "telemetry/comparison.h"

namespace gputriage::telemetry {
namespace {

constexpr double kSameWorkWithin = 0.02;
constexpr double kSameUtilWithinPct = 5;

using Setup = std::map<std::string, std::set<std::string>>;

Setup SetupOf(const Side& side, const RunTable& table) {
  Setup setup;
  for (const RunRow* row : side.rows) {
    if (row->metrics.contains("gpu_count")) setup["GPU count"].insert(fmt::format("{}", row->metrics.at("gpu_count")));
    for (const std::string name : {"cpu", "driver", "precision", "power_limit_w"}) {
      if (row->labels.contains(name)) setup[name].insert(row->labels.at(name));
    }
    if (!row->run) continue;
    const Run& run = table.runs[*row->run];
    for (const auto& [name, value] : run.facts.setup) {
      if (!name.ends_with("_gb_per_s")) setup[name].insert(value);  // a burn measures those, so they always differ
    }
    for (const HostDigest& host : run.hosts) {
      for (const DeviceDigest& gpu : host.gpus.devices) {
        if (!gpu.identity.model.empty()) setup["GPU model"].insert(gpu.identity.model);
        if (const auto limit_w = gpu[Metric::kPowerLimitW].Max())
          setup["power limit"].insert(fmt::format("{:.0f} W", *limit_w));
      }
    }
  }
  return setup;
}

std::optional<double> MeanOf(const Side& side, const std::string& key) {
  std::vector<double> values;
  for (const RunRow* row : side.rows) {
    if (row->metrics.contains(key)) values.push_back(row->metrics.at(key));
  }
  return values.empty() ? std::nullopt : std::optional(stats::Mean(values));
}

// The other side's work over the baseline's, by the most direct measure that both have.
std::optional<double> WorkRatio(const Pair& pair) {
  for (const std::string key : {"work_flops", "work_tokens", "work_samples"}) {
    if (MeanOf(pair.baseline, key) > 0 && MeanOf(pair.other, key))
      return *MeanOf(pair.other, key) / *MeanOf(pair.baseline, key);
  }
  const auto flops = [](const Side& side) {
    return side[Quantity::kTflopsPerGpu].value_or(0) * side[Quantity::kDurationS].value_or(0);
  };
  return flops(pair.baseline) > 0 && flops(pair.other) > 0 ? std::optional(flops(pair.other) / flops(pair.baseline))
                                                           : std::nullopt;
}

std::string Describe(const std::set<std::string>& values) { return ListSome({values.begin(), values.end()}); }

}  // namespace

std::vector<std::string> FindConfounders(const Comparison& comparison, const RunTable& table) {
  std::vector<std::string> sentences;
  std::vector<std::string> other_work;
  std::vector<std::string> other_load;
  for (const Pair& pair : comparison.pairs) {
    const Setup other = SetupOf(pair.other, table);
    for (const auto& [name, values] : SetupOf(pair.baseline, table)) {
      if (!other.contains(name) || other.at(name) == values) continue;
      std::string sentence =
          fmt::format("The sides differ in {}: {} against {}.", name, Describe(values), Describe(other.at(name)));
      if (std::ranges::find(sentences, sentence) == sentences.end()) sentences.push_back(std::move(sentence));
    }
    if (const auto ratio = WorkRatio(pair); ratio && std::abs(*ratio - 1) > kSameWorkWithin) {
      other_work.push_back(fmt::format("{} ({:+.1f}%)", pair.name, 100 * (*ratio - 1)));
    }
    const auto before_pct = MeanOf(pair.baseline, "mean_gpu_util_pct");
    const auto after_pct = MeanOf(pair.other, "mean_gpu_util_pct");
    if (before_pct && after_pct && std::abs(*before_pct - *after_pct) > kSameUtilWithinPct) {
      other_load.push_back(fmt::format("{} ({:.0f}% against {:.0f}%)", pair.name, *before_pct, *after_pct));
    }
  }
  if (!other_work.empty())
    sentences.push_back(
        "The amount of work differs, so duration and energy are not like for like: " + ListSome(other_work) + ".");
  if (!other_load.empty()) sentences.push_back("The GPUs' utilisation differs: " + ListSome(other_load) + ".");
  return sentences;
}

}  // namespace gputriage::telemetry
