#pragma once

#include <cstdint>
#include <vector>

#include "telemetry/round_reader.h"

namespace gputriage::ledger {

// A symptom that comes back within this time is the same episode.
inline constexpr TimeNs kEpisodeBreakNs = 600 * kNsPerSecond;

// A stretch in which a GPU showed some symptom, with the exact time for which it did.
struct Episode {
  Interval when;
  double duration_s = 0;
  std::uint64_t readings = 0;
  float peak_c = telemetry::kNoValue;
  float peak_memory_c = telemetry::kNoValue;
  float peak_util_pct = telemetry::kNoValue;
  float least_power_w = telemetry::kNoValue;  // while it was busy
  double well_after_s = 0;  // busy at that power or more and without the symptom, until the next episode

  // `share` is of the round.
  void Add(const telemetry::RoundReader& round, const telemetry::Reading& reading, double share = 1);
  void Add(const Episode& later);

  void AddWell(const telemetry::RoundReader& round, const telemetry::Reading& reading) {
    constexpr float kLikePower = 0.9F;
    if (reading.IsBusy() && !(reading[Metric::kPowerW] < kLikePower * least_power_w)) well_after_s += round.DurationS();
  }
};

// The episode that this round belongs to.
template <typename Item>
Item& EpisodeAt(std::vector<Item>& episodes, const telemetry::RoundReader& round) {
  if (episodes.empty() || round.When().from - episodes.back().when.until > kEpisodeBreakNs) episodes.emplace_back();
  return episodes.back();
}

}  // namespace gputriage::ledger
