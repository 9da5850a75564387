#include "thermal/load_profile.h"

#include <algorithm>
#include <cmath>

namespace gputriage::thermal {
namespace {

using telemetry::Clock;
using telemetry::Track;

constexpr double kSettlingLagS = 40;
constexpr double kSettledWithin = 0.2;
constexpr double kLoadedShareOfFull = 0.4;
constexpr double kLoadedShareOfLimit = 0.3;
constexpr double kIdleUtilPct = 10;

// The inlet temperature at each of the GPUs' spans, or nothing unless it was measured throughout.
std::vector<double> InletBySpan(const telemetry::HostDigest& host) {
  if (host.node.Empty() || host.node.clock != host.gpus.clock) return {};
  const telemetry::DeviceDigest& node = host.node.devices.front();
  const telemetry::Series& inlet = node[Metric::kTempC];
  const TimeNs slack_ns = std::max(600 * kNsPerSecond, (host.gpus.rounds.last_time - host.gpus.rounds.first_time) / 10);
  if (inlet.Empty() || inlet.first_time > host.gpus.rounds.first_time + slack_ns ||
      inlet.last_time < host.gpus.rounds.last_time - slack_ns)
    return {};
  std::vector<double> inlet_c;
  double latest_c = inlet.first_value;
  std::size_t next = 0;
  for (const telemetry::Span& span : host.gpus.spans) {
    for (; next < node.buckets.size() && host.node.spans[next].first_time <= span.last_time; ++next) {
      if (!std::isnan(node.buckets[next].temp_c)) latest_c = node.buckets[next].temp_c;
    }
    inlet_c.push_back(latest_c);
  }
  return inlet_c;
}

// Least squares of temperature on power.
class LineFit {
 public:
  void Add(const OperatingPoint& point) {
    const double x = point.power_w;
    const double y = point.temp_c - point.inlet_c;
    weight_ += point.weight_s;
    x_ += point.weight_s * x;
    y_ += point.weight_s * y;
    xx_ += point.weight_s * x * x;
    xy_ += point.weight_s * x * y;
  }
  // Nothing unless the power varied widely.
  std::optional<double> Intercept() const {
    if (weight_ == 0) return std::nullopt;
    const double mean_x = x_ / weight_;
    const double variance = xx_ / weight_ - mean_x * mean_x;
    if (variance <= 0.2 * 0.2 * mean_x * mean_x) return std::nullopt;
    return y_ / weight_ - (xy_ / weight_ - mean_x * y_ / weight_) / variance * mean_x;
  }

 private:
  double weight_ = 0, x_ = 0, y_ = 0, xx_ = 0, xy_ = 0;
};

std::size_t BlockOf(const Track& track, std::size_t span) { return span * kBlockCount / track.spans.size(); }

GpuProfile ProfileGpu(const Track& track, const telemetry::DeviceDigest& device, const std::vector<double>& inlet_c,
                      double full_power_w) {
  const double loaded_w =
      std::max(kLoadedShareOfFull * full_power_w, kLoadedShareOfLimit * device[Metric::kPowerLimitW].Max().value_or(0));
  const std::vector<float> felt_w = LaggedPower(track, device, kUsualLagS);
  const std::vector<float> settled_w = LaggedPower(track, device, kSettlingLagS);
  GpuProfile all;
  GpuProfile loaded{.loaded = true};
  LineFit line;
  for (std::size_t i = 0; i < track.spans.size(); ++i) {
    const telemetry::Bucket& bucket = device.buckets[i];
    if (std::isnan(bucket.temp_c) || !(felt_w[i] > 0)) continue;
    const OperatingPoint point{std::max(1e-3F, track.spans[i].duration_s), 1, bucket.temp_c, felt_w[i],
                               inlet_c.empty() ? 0 : inlet_c[i]};
    all.blocks[BlockOf(track, i)].Add(point);
    // Where spans are longer than the lag, only the span before can show that the load has just changed.
    const auto near = [&](float other_w) { return !(std::abs(other_w - felt_w[i]) > kSettledWithin * felt_w[i]); };
    if (!near(settled_w[i]) || (i > 0 && !near(felt_w[i - 1]))) continue;
    line.Add(point);
    if (felt_w[i] >= loaded_w && !(bucket.util_pct < kIdleUtilPct && felt_w[i] < 0.6 * full_power_w))
      loaded.blocks[BlockOf(track, i)].Add(point);
  }
  for (GpuProfile* profile : {&all, &loaded}) {
    for (const OperatingPoint& block : profile->blocks) profile->whole.Add(block);
    profile->unloaded_temp_c = line.Intercept();
  }
  return loaded.whole.spans > 0 ? loaded : all;
}

}  // namespace

void OperatingPoint::Add(const OperatingPoint& other) {
  if (other.weight_s <= 0) return;
  weight_s += other.weight_s;
  spans += other.spans;
  const double share = other.weight_s / weight_s;
  temp_c += share * (other.temp_c - temp_c);
  power_w += share * (other.power_w - power_w);
  inlet_c += share * (other.inlet_c - inlet_c);
}

std::vector<float> LaggedPower(const Track& track, const telemetry::DeviceDigest& device, double lag_s) {
  std::vector<float> lagged_w(track.spans.size(), telemetry::kNoValue);
  double state_w = NAN;
  TimeNs previous = 0;
  for (std::size_t i = 0; i < track.spans.size(); ++i) {
    const double power_w = device.buckets[i].power_w;
    if (std::isnan(power_w)) continue;
    // The backward Euler step: stable for any interval, and cheap. A log without a clock is taken as 1 Hz.
    const double step_s = ToSeconds(track.spans[i].last_time - previous);
    state_w =
        std::isnan(state_w) || step_s > 4 * lag_s ? power_w : state_w + (power_w - state_w) * step_s / (step_s + lag_s);
    previous = track.spans[i].last_time;
    lagged_w[i] = static_cast<float>(state_w);
  }
  return lagged_w;
}

HostProfile ProfileHost(const telemetry::HostDigest& host, double full_power_w) {
  const Track& track = host.gpus;
  const std::vector<double> inlet_c = InletBySpan(host);
  HostProfile profile{.host = &host, .has_inlet = !inlet_c.empty()};
  for (const telemetry::DeviceDigest& device : track.devices)
    profile.gpus.push_back(ProfileGpu(track, device, inlet_c, full_power_w));
  for (std::size_t block = 0; block < kBlockCount && track.clock != Clock::kNone && !track.spans.empty(); ++block) {
    const telemetry::Span& middle = track.spans[(2 * block + 1) * track.spans.size() / (2 * kBlockCount)];
    profile.block_day[block] = ToSeconds(middle.first_time - track.rounds.first_time) / kSecondsPerDay;
  }
  return profile;
}

}  // namespace gputriage::thermal
