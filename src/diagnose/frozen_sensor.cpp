#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "diagnose/checks.h"
#include "diagnose/wording.h"

// A constant reading proves nothing: idle and capped GPUs give them. It takes a witness, another reading that shows
// that this one should have moved.

namespace gputriage::diagnose {
namespace {

using telemetry::Bucket;
using Buckets = std::span<const Bucket>;
using Field = float Bucket::*;

constexpr double kLeastS = 120;
constexpr double kLeastReadings = 10;
constexpr double kStaleS = 600;
constexpr float kSame = 0.004F;  // below the resolution of any sensor, above the rounding of a mean
constexpr double kUtilSwingPoints = 50;
constexpr double kPowerSwingW = 100;
constexpr double kPowerSwingShare = 0.3;
constexpr double kTempRiseC = 10;
constexpr double kNearLimit = 0.9;
constexpr std::size_t kLivelyChanges = 20;
constexpr std::size_t kLeastHeldBuckets = 3;

struct Range {
  double low = 0;
  double high = 0;
};

// The lowest and highest level that held for some buckets on end. Brief bursts need not move a slower sensor.
Range HeldRange(Buckets buckets, Field field) {
  const std::size_t width = std::max(kLeastHeldBuckets, buckets.size() / 20);
  Range range = {HUGE_VAL, -HUGE_VAL};
  for (std::size_t start = 0; start + width <= buckets.size(); start += width / 2) {
    float low = telemetry::kNoValue;
    float high = telemetry::kNoValue;
    for (const Bucket& bucket : buckets.subspan(start, width)) {
      low = std::fmin(low, bucket.*field);
      high = std::fmax(high, bucket.*field);
    }
    range = {std::fmin(range.low, high), std::fmax(range.high, low)};
  }
  return range;
}

Range LargestTempRise(Buckets buckets) {
  Range rise;
  double coolest = HUGE_VAL;
  for (const Bucket& bucket : buckets) {
    coolest = std::fmin(coolest, bucket.temp_c);
    if (bucket.temp_c - coolest > rise.high - rise.low) rise = {coolest, bucket.temp_c};
  }
  return rise;
}

std::size_t CountChanges(Buckets buckets, Field field) {
  std::size_t changes = 0;
  for (std::size_t i = 1; i < buckets.size(); ++i) {
    if (std::abs(buckets[i].*field - buckets[i - 1].*field) > kSame) ++changes;
  }
  return changes;
}

std::string WitnessAgainstTemp(const GpuFacts& /*gpu*/, Buckets still, double /*duration_s*/) {
  const Range power = HeldRange(still, &Bucket::power_w);
  if (power.high - power.low < std::max(kPowerSwingW, kPowerSwingShare * power.high)) return "";
  return fmt::format("Meanwhile its power moved between {:.0f} and {:.0f} W.", power.low, power.high);
}

std::string WitnessAgainstPower(const GpuFacts& gpu, Buckets still, double duration_s) {
  const Range util = HeldRange(still, &Bucket::util_pct);
  if (util.high - util.low >= kUtilSwingPoints) {
    return fmt::format("Meanwhile its utilisation moved between {:.0f} and {:.0f}%.", util.low, util.high);
  }
  // A GPU at its cap can show the same whole number of watts for as long as it warms up.
  const float power_w = still.front().power_w;
  if (std::abs(power_w - std::round(power_w)) <= kSame) return "";
  const auto limit_w = gpu[Metric::kPowerLimitW].Mean();
  const Range rise = LargestTempRise(still);
  if (rise.high - rise.low >= kTempRiseC && !(limit_w && power_w >= kNearLimit * *limit_w)) {
    return fmt::format("Meanwhile its temperature rose from {:.0f} to {:.0f} °C.", rise.low, rise.high);
  }
  const bool is_busy =
      std::ranges::all_of(still, [&](const Bucket& bucket) { return bucket.samples == 0 || IsBusy(bucket, limit_w); });
  if (is_busy && duration_s >= kStaleS && CountChanges(gpu.device->buckets, &Bucket::power_w) >= kLivelyChanges) {
    return "It was under load, and at other times the reading varied.";
  }
  return "";
}

struct Sensor {
  std::string_view name;
  std::string_view unit;
  Field mean;
  bool (*is_flat)(const Bucket&);  // within the bucket, to the precision of its peak
  std::string (*witness)(const GpuFacts&, Buckets, double duration_s);
};

constexpr std::array<Sensor, 2> kSensors = {{
    {"power", "W", &Bucket::power_w, [](const Bucket& b) { return b.max_power_w.Get() - b.power_w <= 0.3F; },
     WitnessAgainstPower},
    {"temperature", "°C", &Bucket::temp_c, [](const Bucket& b) { return b.max_temp_c.Get() - b.temp_c <= 0.01F; },
     WitnessAgainstTemp},
}};

bool IsLongEnough(const Stretch& stretch) {
  return stretch.duration_s >= kLeastS && stretch.readings >= kLeastReadings;
}

// Extends `still` over the buckets from `start` that hold its value, and returns where they end.
std::size_t FollowValue(const GpuFacts& gpu, const Sensor& sensor, std::size_t start, Stretch& still) {
  const Buckets buckets = gpu.device->buckets;
  std::size_t end = start;
  for (; end < buckets.size(); ++end) {
    const float value = buckets[end].*sensor.mean;
    if (std::isnan(value) && end > start) continue;
    if (!sensor.is_flat(buckets[end]) || std::abs(value - buckets[start].*sensor.mean) > kSame) break;
    still.Add(gpu.Track().spans[end], buckets[end].samples);
  }
  return std::max(end, start + 1);
}

std::optional<Finding> LongestFreeze(const GpuFacts& gpu, const Sensor& sensor) {
  const Buckets buckets = gpu.device->buckets;
  std::optional<Finding> longest;
  double longest_s = 0;
  for (std::size_t start = 0, end = 0; start < buckets.size(); start = end) {
    Stretch still;
    end = FollowValue(gpu, sensor, start, still);
    if (!IsLongEnough(still) || still.duration_s <= longest_s) continue;
    std::string witness = sensor.witness(gpu, buckets.subspan(start, end - start), still.duration_s);
    if (witness.empty()) continue;
    longest_s = still.duration_s;
    Finding finding =
        FindingOn(gpu, "frozen_sensor", Severity::kWarning,
                  fmt::format("has a frozen {} reading: {:g} {} for {}", sensor.name, buckets[start].*sensor.mean,
                              sensor.unit, HowLong(gpu.Track(), still.duration_s)));
    finding.subject = sensor.name;
    finding.evidence.push_back(std::move(witness));
    finding.action = fmt::format(
        "Do not trust the {} figures of this time. Read the sensor on the node: if it moves there, restart the "
        "collector; if not, reset the GPU once it is free.{}",
        sensor.name, QueryLine(finding.gpu, "POWER,TEMPERATURE"));
    SetSeen(finding, gpu.Track(), still.first_time, still.last_time);
    longest = std::move(finding);
  }
  return longest;
}

Verdict Examine(const GpuFacts& gpu) {
  if (gpu[Metric::kPowerW].Empty() || (gpu[Metric::kTempC].Empty() && gpu[Metric::kUtilPct].Empty())) return {};
  Stretch whole;
  for (std::size_t i = 0; i < gpu.Track().spans.size(); ++i)
    whole.Add(gpu.Track().spans[i], gpu.device->buckets[i].samples);
  if (!IsLongEnough(whole)) return {};
  for (const Sensor& sensor : kSensors) {
    if (std::optional<Finding> finding = LongestFreeze(gpu, sensor)) return {true, std::move(finding)};
  }
  return {true, std::nullopt};
}

}  // namespace

GpuCheck FrozenSensorCheck() {
  return {
      .name = "frozen_sensor",
      .needs = "two minutes of power, with temperature or utilisation",
      .examine = Examine,
      .on_most_gpus = "have a frozen reading",
      .host_advice = "Do not trust this node's figures of this time. Restart its collector, which is the likely cause.",
      .stands_alone = true};
}

}  // namespace gputriage::diagnose
