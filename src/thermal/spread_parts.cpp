#include <algorithm>
#include <cmath>

#include "thermal/node_state.h"

// Replays each span with all GPUs cooled alike, which leaves the spread that load explains, and then with their slots.

namespace gputriage::thermal {
namespace {

struct Range {
  double low = INFINITY;
  double high = -INFINITY;

  void Add(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  double Width() const { return high - low; }
};

std::optional<double> TypicalResistance(const NodeState& node) {
  for (const bool comparable_only : {true, false}) {
    std::vector<double> levels;
    for (std::size_t i = 0; i < node.log_resistance.size(); ++i) {
      if (node.log_resistance[i] && (node.IsComparable(i) || !comparable_only))
        levels.push_back(*node.log_resistance[i] - node.slot_effect[i]);
    }
    if (!levels.empty()) return std::exp(stats::Median(levels));
  }
  return std::nullopt;
}

void CountHottest(const telemetry::Track& track, std::vector<GpuAssessment>& gpus) {
  std::vector<double> hottest_s(gpus.size());
  double total_s = 0;
  for (std::size_t span = 0; span < track.spans.size(); ++span) {
    float hottest_c = -INFINITY;
    double ties = 0;
    for (const telemetry::DeviceDigest& device : track.devices) {
      const float temp_c = device.buckets[span].temp_c;
      ties = temp_c > hottest_c ? 1 : temp_c == hottest_c ? ties + 1 : ties;
      hottest_c = std::fmax(hottest_c, temp_c);
    }
    if (ties == 0) continue;
    const double weight_s = std::max(1e-3F, track.spans[span].duration_s);
    total_s += weight_s;
    for (std::size_t i = 0; i < gpus.size(); ++i)
      hottest_s[i] += track.devices[i].buckets[span].temp_c == hottest_c ? weight_s / ties : 0;
  }
  for (std::size_t i = 0; i < gpus.size() && total_s > 0; ++i) gpus[i].hottest_share = hottest_s[i] / total_s;
}

}  // namespace

void SplitSpread(NodeState& node) {
  const telemetry::Track& track = node.profile.host->gpus;
  if (track.spread_c.Empty()) return;
  CountHottest(track, node.result.gpus);
  const std::optional<double> resistance_c_per_w = TypicalResistance(node);
  if (!resistance_c_per_w) return;

  std::vector<Range> by_load(track.spans.size());
  std::vector<Range> with_slots(track.spans.size());
  for (std::size_t i = 0; i < track.devices.size(); ++i) {
    const std::vector<float> power_w = LaggedPower(track, track.devices[i], kUsualLagS);
    for (std::size_t span = 0; span < power_w.size(); ++span) {
      if (std::isnan(power_w[span])) continue;
      by_load[span].Add(*resistance_c_per_w * power_w[span]);
      with_slots[span].Add(*resistance_c_per_w * node.result.gpus[i].slot_factor * power_w[span]);
    }
  }
  SpreadParts parts;
  double total_s = 0;
  for (std::size_t span = 0; span < track.spans.size(); ++span) {
    if (by_load[span].Width() < 0) continue;
    const double weight_s = std::max(1e-3F, track.spans[span].duration_s);
    total_s += weight_s;
    parts.load_c += weight_s * by_load[span].Width();
    parts.slot_c += weight_s * (with_slots[span].Width() - by_load[span].Width());
  }
  parts.load_c /= total_s;
  parts.slot_c /= total_s;
  parts.rest_c = *track.spread_c.Mean() - parts.load_c - parts.slot_c;
  node.result.spread = parts;
}

}  // namespace gputriage::thermal
