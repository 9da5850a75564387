#include "thermal/heat_response.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "stats/descriptive.h"

namespace gputriage::thermal {
namespace {

using telemetry::Bucket;
using telemetry::Span;
using telemetry::Track;

constexpr double kPowerDelayS = 0.5;
constexpr double kInletLagS = 30;
constexpr TimeNs kStaleInletNs = 900 * kNsPerSecond;
constexpr double kLeastInletCover = 0.9;
// What a GPU did in a gap is unknown, and shows in its temperature for a while.
constexpr double kSettleS = 120;
constexpr double kMostSettleShare = 0.05;

std::vector<Pace> PacesOf(const Track& track) {
  std::vector<Pace> paces;
  paces.reserve(track.spans.size());
  TimeNs before = track.spans.empty() ? 0 : track.spans.front().first_time;
  for (const Span& span : track.spans) {
    const double rounds = std::max(1U, span.rounds);
    const double step_s = rounds > 1 ? ToSeconds(span.last_time - span.first_time) / (rounds - 1) : 0;
    paces.push_back({std::max(0.0, ToSeconds(span.first_time - before)), step_s, rounds});
    before = span.last_time;
  }
  return paces;
}

std::vector<double> HeldPowerW(const telemetry::DeviceDigest& gpu) {
  const auto first = std::ranges::find_if(gpu.buckets, [](const Bucket& b) { return !std::isnan(b.power_w); });
  if (first == gpu.buckets.end()) return {};
  std::vector<double> power_w(gpu.buckets.size());
  double held_w = first->power_w;
  for (std::size_t i = 0; i < power_w.size(); ++i) {
    if (!std::isnan(gpu.buckets[i].power_w)) held_w = gpu.buckets[i].power_w;
    power_w[i] = held_w;
  }
  return power_w;
}

// Interpolates, but not across a pause.
std::vector<double> Advanced(const std::vector<Pace>& paces, const std::vector<double>& power_w) {
  std::vector<double> advanced_w(power_w.size());
  for (std::size_t i = 0; i < power_w.size(); ++i) {
    double left_s = kPowerDelayS;
    advanced_w[i] = power_w[i];
    for (std::size_t next = i + 1; next < power_w.size() && left_s > 0; ++next) {
      const double length_s = paces[next].LengthS();
      if (length_s > 4 * kPowerDelayS) break;
      advanced_w[i] += (power_w[next] - power_w[next - 1]) * (length_s > left_s ? left_s / length_s : 1);
      left_s -= length_s;
    }
  }
  return advanced_w;
}

// Adds gain x the lagged input, starting from a steady state.
void AddLagged(const std::vector<Pace>& paces, const std::vector<double>& input, Pole pole, std::vector<double>& sum) {
  double state = input.front();
  Decay decay;
  for (std::size_t i = 0; i < paces.size(); ++i) {
    if (i == 0 || paces[i] != paces[i - 1]) decay = DecayOver(paces[i], pole.time_constant_s);
    const double distance = state - input[i];
    sum[i] += pole.resistance_c_per_w * (input[i] + decay.mean * distance);
    state = input[i] + decay.at_end * distance;
  }
}

// The latest inlet reading at each of the GPUs' spans.
std::vector<double> InletOf(const telemetry::HostDigest& host) {
  const Track& node = host.node;
  if (node.Empty() || node.clock != telemetry::Clock::kUtc || host.gpus.clock != node.clock) return {};
  std::vector<std::size_t> read;
  const std::vector<Bucket>& buckets = node.devices.front().buckets;
  for (std::size_t i = 0; i < buckets.size(); ++i) {
    if (!std::isnan(buckets[i].temp_c)) read.push_back(i);
  }
  if (read.empty()) return {};
  std::vector<double> inlet_c;
  std::size_t at = 0;
  double fresh = 0;
  for (const Span& span : host.gpus.spans) {
    const TimeNs middle = std::midpoint(span.first_time, span.last_time);
    while (at + 1 < read.size() && node.spans[read[at + 1]].first_time <= middle) ++at;
    const Span& source = node.spans[read[at]];
    if (std::max(source.first_time - middle, middle - source.last_time) <= kStaleInletNs) ++fresh;
    inlet_c.push_back(buckets[read[at]].temp_c);
  }
  if (fresh < kLeastInletCover * static_cast<double>(inlet_c.size())) inlet_c.clear();
  return inlet_c;
}

}  // namespace

Decay DecayOver(const Pace& pace, double time_constant_s) {
  const double first = std::exp(-pace.lead_s / time_constant_s);
  const double each = std::exp(-pace.step_s / time_constant_s);
  if (each >= 1) return {first, first};
  const double rest = std::pow(each, pace.rounds - 1);
  return {first * rest, first * (1 - rest * each) / ((1 - each) * pace.rounds)};
}

HostDrive::HostDrive(const telemetry::HostDigest& host)
    : track(&host.gpus), paces(PacesOf(host.gpus)), total_power_w(paces.size()) {
  for (const telemetry::DeviceDigest& gpu : track->devices) {
    const std::vector<double> power_w = HeldPowerW(gpu);
    if (!power_w.empty()) ++powered_gpus;
    for (std::size_t i = 0; i < power_w.size(); ++i) total_power_w[i] += power_w[i];
  }
  std::vector<double> lengths_s;
  for (std::size_t i = 1; i < paces.size(); ++i) {
    lengths_s.push_back(paces[i].LengthS());
    covered_s += track->spans[i].duration_s;
  }
  if (!lengths_s.empty()) span_s = stats::Median(std::move(lengths_s));
  if (const std::vector<double> read_c = InletOf(host); !read_c.empty()) {
    inlet_c.resize(read_c.size());
    AddLagged(paces, read_c, {1, kInletLagS}, inlet_c);
  }
}

GpuDrive::GpuDrive(const HostDrive& host, const telemetry::DeviceDigest& gpu)
    : power_w(HeldPowerW(gpu)), others_power_w(power_w.size()) {
  const TimeNs gap_ns = FromSeconds(std::min(host.track->rounds.GapLimitS(), kSecondsPerDay));
  const TimeNs settle_ns = FromSeconds(std::min(kSettleS, kMostSettleShare * host.covered_s));
  std::optional<TimeNs> last_power;
  std::optional<TimeNs> settled;
  if (host.track->clock != telemetry::Clock::kNone && host.span_s < 3 * kPowerDelayS) {
    advanced_power_w = Advanced(host.paces, power_w);
  }
  usable.reserve(power_w.size());
  for (std::size_t i = 0; i < power_w.size(); ++i) {
    if (host.powered_gpus > 1) {
      others_power_w[i] = (host.total_power_w[i] - power_w[i]) / static_cast<double>(host.powered_gpus - 1);
    }
    if (std::isnan(gpu.buckets[i].power_w)) continue;
    const Span& span = host.track->spans[i];
    if (last_power && span.first_time - *last_power >= gap_ns) settled = span.first_time + settle_ns;
    last_power = span.last_time;
    if (!std::isnan(gpu.buckets[i].temp_c) && (!settled || span.last_time >= *settled)) usable.push_back(i);
  }
}

double HeatResponse::ResistanceCPerW() const {
  double sum = others ? others->resistance_c_per_w : 0;
  for (const Pole& pole : poles) sum += pole.resistance_c_per_w;
  return sum;
}

std::vector<double> Predict(const HeatResponse& response, const HostDrive& host, const GpuDrive& gpu) {
  std::vector<double> temp_c = response.follows_inlet ? host.inlet_c : std::vector<double>(host.paces.size());
  for (double& value : temp_c) value += response.constant_c;
  const std::vector<double>& power_w = response.advances_power ? gpu.advanced_power_w : gpu.power_w;
  for (const Pole& pole : response.poles) AddLagged(host.paces, power_w, pole, temp_c);
  if (response.others) AddLagged(host.paces, gpu.others_power_w, *response.others, temp_c);
  return temp_c;
}

}  // namespace gputriage::thermal
