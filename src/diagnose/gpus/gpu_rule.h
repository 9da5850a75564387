#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "ledger/slowdowns.h"
#include "model/finding.h"

namespace gputriage::diagnose {

// What the passes over its host show of one GPU.
struct GpuFacts {
  const ledger::Machine& machine;
  std::uint32_t machine_number;
  std::uint32_t device_number;
  const ledger::GpuSurvey& survey;
  const ledger::ClockNorm& norm;
  std::vector<ledger::Slowdown> slowdowns;  // a rule takes out those that it explains
  double without_peers_s;

  const telemetry::DeviceDigest& Device() const { return machine.Track().devices[device_number]; }
  const telemetry::Series& operator[](Metric metric) const { return Device()[metric]; }
};

struct Examination {
  bool examined = false;  // whether the data could have shown the problem; a hint may come without
  std::vector<Finding> findings;
  bool only_within_node = false;  // so a problem that its whole node shares would not show
};

Examination ExamineThermalThrottle(GpuFacts& gpu);
Examination ExamineHardwareThrottle(GpuFacts& gpu);
Examination ExamineClock(GpuFacts& gpu);
Examination ExamineMargin(GpuFacts& gpu);
Examination ExamineSensors(GpuFacts& gpu);

// `when` counts only where the track's times are dates.
Finding FindingOn(const telemetry::HostDigest& host, const GpuIdentity& gpu, Kind kind, Severity severity,
                  const Interval& when);

inline std::optional<double> IfKnown(float value) {
  return std::isnan(value) ? std::nullopt : std::optional<double>(value);
}

// Sums the slowdowns up, and has the finding claim the work that they lost.
ClockDeficit ClaimSlowdowns(const GpuFacts& gpu, std::span<const ledger::Slowdown> slowdowns, Finding& finding);

// Heat follows the day, so it takes a day's load to show that it is gone.
inline constexpr double kProofOfCoolingS = kSecondsPerDay;

// Whether the GPU has worked without the symptom for `least_s` since its last real episode, and for much longer than it
// ever did between two.
template <typename Item>
bool HasRunWell(const std::vector<Item>& episodes, double least_s) {
  double well_s = 0;
  double longest_s = 0;
  bool has_begun = false;
  for (const ledger::Episode& episode : episodes) {
    if (episode.duration_s >= kLeastJudgedS && episode.readings > 2) {
      if (std::exchange(has_begun, true)) longest_s = std::max(longest_s, well_s);
      well_s = 0;
    }
    well_s += episode.well_after_s;
  }
  return well_s >= std::clamp(2 * longest_s, least_s, 14 * kSecondsPerDay);
}

template <typename Item>
ledger::Episode SumOf(const std::vector<Item>& episodes) {
  ledger::Episode sum;
  for (const ledger::Episode& episode : episodes) sum.Add(episode);
  return sum;
}

template <typename Item>
double LongestS(const std::vector<Item>& episodes) {
  return episodes.empty() ? 0
                          : std::ranges::max_element(episodes, std::less(), &ledger::Episode::duration_s)->duration_s;
}

}  // namespace gputriage::diagnose
