#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "model/symptoms.h"
#include "telemetry/round_reader.h"

namespace gputriage::ledger {

inline constexpr double kLeastFrozenS = 120;
inline constexpr std::uint64_t kLeastFrozenReadings = 10;

struct Freeze {
  Interval when;
  FrozenReading facts;
  bool has_moved_since = false;
};

// Finds where one sensor stood still. A constant reading proves nothing, since idle and capped GPUs give them: it takes
// a witness, another reading which shows that this one should have moved.
class FreezeWatch {
 public:
  explicit FreezeWatch(Metric sensor) : sensor_(sensor) {}

  void Add(const telemetry::RoundReader& round, const telemetry::Reading& reading) {
    const float value = reading[sensor_];
    if (value == value_) {
      Follow(round, reading);
    } else if (!std::isnan(value)) {
      if (readings_ >= kLeastFrozenReadings) End(/*has_moved=*/true);
      ++changes_;
      value_ = value;
      readings_ = 1;
      when_ = round.When();
    }
  }

  std::vector<Freeze> Finish() &&;

 private:
  struct Range {
    float low = telemetry::kNoValue;
    float high = telemetry::kNoValue;
  };
  // What the other readings did meanwhile.
  struct Witnesses {
    double duration_s = 0;
    Range block;  // of the power or the utilisation, in a few readings: brief bursts need not move a slower sensor
    std::uint64_t block_readings = 0;
    double block_s = 0;
    Range held;
    float coolest_c = telemetry::kNoValue;
    Range rise_c{0, 0};
    bool is_busy = true;
    bool is_near_limit = false;
  };

  void Follow(const telemetry::RoundReader& round, const telemetry::Reading& reading);
  void End(bool has_moved);

  Metric sensor_;
  float value_ = telemetry::kNoValue;
  std::uint64_t readings_ = 0;
  std::uint64_t changes_ = 0;
  Interval when_;
  Witnesses seen_;
  std::vector<Freeze> freezes_;
};

}  // namespace gputriage::ledger
