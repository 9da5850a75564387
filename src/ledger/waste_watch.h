#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "telemetry/round_reader.h"

namespace gputriage::ledger {

// A long stretch in which a GPU did one useless thing, whoever held it. It may span gaps in the log.
struct Spell {
  Interval when;
  double duration_s = 0;
  double util_pct = 0;  // the means
  double power_w = 0;
  std::optional<TimeNs> worked_until;  // unset: the process that spins was not seen at work
  double working_power_w = 0;
  bool by_activity_counters = false;
  bool work_resumed = false;
};

// Start-up, a checkpoint or a collective's timeout takes less.
inline constexpr double kLeastSpellS = 1200;

struct Spells {
  std::vector<Spell> idle;
  std::vector<Spell> spinning;  // high utilisation at near-idle, flat power
  std::vector<Spell> ragged;    // low and uneven utilisation
};

class WasteWatch {
 public:
  explicit WasteWatch(const telemetry::DeviceDigest& device);

  void Add(const telemetry::RoundReader& round, const telemetry::Reading& reading) {
    const float util_pct = reading[Metric::kUtilPct];
    if (std::isnan(util_pct)) return;
    if (util_pct < kIdleUtilPct) {
      idle_.Add(round, 0);
    } else if (idle_.readings > 0) {
      EndIdleness();
    }
    FollowSpinning(round, reading);
    block_.Add(round, util_pct);
    if (block_.duration_s >= kLeastSpellS && block_.readings >= kBlockReadings) EndBlock();
  }

  Spells Finish() &&;

 private:
  static constexpr std::uint64_t kBlockReadings = 12;

  // Of one value over some rounds.
  struct Moments {
    Interval when;
    std::uint64_t readings = 0;
    double duration_s = 0;
    double sum = 0;
    double squares = 0;

    void Add(const telemetry::RoundReader& round, double value) {
      if (readings++ == 0) when.from = round.When().from;
      when.until = round.When().until;
      duration_s += round.DurationS();
      sum += value * round.DurationS();
      squares += value * value * round.DurationS();
    }
    double Mean() const { return sum / duration_s; }
    double Deviation() const { return std::sqrt(std::max(0.0, squares / duration_s - Mean() * Mean())); }
  };

  void FollowSpinning(const telemetry::RoundReader& round, const telemetry::Reading& reading);
  void EndIdleness();
  void EndSpinning(bool work_resumed);
  void EndBlock();

  double spinning_below_w_;
  Moments idle_;
  Moments spin_;  // of the power
  Moments work_;  // likewise, since the GPU last changed hands
  Moments block_;
  double spin_util_sum_ = 0;
  bool spin_is_counted_ = false;
  float work_memory_mib_ = telemetry::kNoValue;
  Spells spells_;
};

}  // namespace gputriage::ledger
