#include "diagnose/gpu_facts.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string_view>

#include "base/parallel.h"
#include "diagnose/clock_peers.h"

namespace gputriage::diagnose {
namespace {

using telemetry::Bucket;

constexpr double kBusyUtilPct = 80;
constexpr double kFullUtilPct = 95;
constexpr double kBusyShareOfLimit = 0.5;
constexpr double kBusyPowerW = 250;  // above what any GPU draws when idle
constexpr double kNearLimit = 0.95;
constexpr double kNearHighestPower = 0.9;
constexpr double kCappedShare = 0.1;

Load LoadOf(const GpuFacts& gpu) {
  const std::optional<double> limit_w = gpu[Metric::kPowerLimitW].Mean();
  Load load;
  double capped_s = 0;
  bool cap_is_visible = limit_w.has_value();
  for (std::size_t i = 0; i < gpu.Track().spans.size(); ++i) {
    const Bucket& bucket = gpu.device->buckets[i];
    if (std::isnan(bucket.sm_clock_mhz) || std::isnan(bucket.power_w) || !IsBusy(bucket, limit_w)) continue;
    const double weight_s = WeightOf(gpu.Track().spans[i]);
    load.stretch.Add(gpu.Track().spans[i], bucket.samples);
    load.clock_mhz += bucket.sm_clock_mhz * weight_s;
    load.power_w += bucket.power_w * weight_s;
    cap_is_visible = cap_is_visible || !std::isnan(bucket.power_cap_share.Get());
    if (bucket.power_cap_share.Get() > 0 || (limit_w && bucket.max_power_w.Get() >= kNearLimit * *limit_w))
      capped_s += weight_s;
  }
  if (load.stretch.Empty()) return load;
  load.clock_mhz /= load.stretch.duration_s;
  load.power_w /= load.stretch.duration_s;
  if (!cap_is_visible) load.capped = Capped::kPerhaps;
  if (capped_s >= kCappedShare * load.stretch.duration_s) load.capped = Capped::kYes;
  return load;
}

// Where the log shows neither limit nor reasons, a GPU that stays well below what its like can draw is not capped.
void RuleOutCaps(FleetFacts& fleet) {
  std::map<std::string_view, double> highest_w;
  for (const std::vector<GpuFacts>& host : fleet) {
    for (const GpuFacts& gpu : host) {
      double& highest = highest_w[gpu.device->identity.model];
      highest = std::max(highest, gpu.load.power_w);
    }
  }
  for (std::vector<GpuFacts>& host : fleet) {
    for (GpuFacts& gpu : host) {
      const bool stays_below = gpu[Metric::kPowerW].max < kNearHighestPower * highest_w[gpu.device->identity.model];
      if (gpu.load.capped == Capped::kPerhaps && stays_below) gpu.load.capped = Capped::kNo;
    }
  }
}

}  // namespace

double WeightOf(const telemetry::Span& span) { return std::max(1e-6, static_cast<double>(span.duration_s)); }

void Stretch::Add(const telemetry::Span& span, double readings_in_span) {
  if (Empty()) first_time = span.first_time;
  last_time = span.last_time;
  duration_s += WeightOf(span);
  readings += readings_in_span;
}

bool IsBusy(const Bucket& bucket, std::optional<double> power_limit_w) {
  // Idle moments have a very low clock, and would pass for a deficit in the bucket's mean.
  const bool has_idle_clock = bucket.min_sm_clock_mhz.Get() < bucket.sm_clock_mhz / 2;
  if (!std::isnan(bucket.util_pct)) return bucket.util_pct >= (has_idle_clock ? kFullUtilPct : kBusyUtilPct);
  return !has_idle_clock && bucket.power_w >= (power_limit_w ? kBusyShareOfLimit * *power_limit_w : kBusyPowerW);
}

FleetFacts GatherFacts(const telemetry::Fleet& fleet) {
  FleetFacts facts(fleet.size());
  ParallelFor(fleet.size(), [&](std::size_t i) {
    for (const telemetry::DeviceDigest& device : fleet[i].gpus.devices) {
      GpuFacts& gpu = facts[i].emplace_back();
      gpu.host = &fleet[i];
      gpu.device = &device;
      gpu.load = LoadOf(gpu);
    }
  });
  RuleOutCaps(facts);
  ParallelFor(facts.size(), [&](std::size_t i) { CompareClocksOnNode(facts[i]); });
  CompareClocksAcrossFleet(facts);
  return facts;
}

}  // namespace gputriage::diagnose
