#pragma once

#include <string>
#include <vector>

#include "base/random.h"
#include "clocks/alignment.h"

namespace gputriage::clocks {

inline constexpr TimeNs kMinute = 60 * kNsPerSecond;
inline constexpr TimeNs kHour = kNsPerHour;
// 2026-03-01T00:00Z. In that month the United States change their clocks on the 8th, and Europe on the 29th.
inline constexpr TimeNs kMarch = 1772323200 * kNsPerSecond;

// A clock's distance from UTC, written out by hand so that it does not come from the tz database.
struct WallClock {
  TimeNs before_ns = 0;
  TimeNs change = 0;
  TimeNs after_ns = before_ns;

  TimeNs Shows(TimeNs utc) const { return utc + (utc < change ? before_ns : after_ns); }
};

inline constexpr WallClock kChicago{-6 * kHour, kMarch + 7 * kNsPerDay + 8 * kHour, -5 * kHour};
inline constexpr WallClock kBerlin{kHour, kMarch + 28 * kNsPerDay + kHour, 2 * kHour};
inline constexpr WallClock kLondon{0, kMarch + 28 * kNsPerDay + kHour, kHour};

// A synthetic cluster. Things are planted in UTC, and recorded as each source's clock shows them.
struct Site {
  WallClock job_clock;
  WallClock log_clock;
  WallClock telemetry_clock;
  Interval period{kMarch, kMarch + 5 * kNsPerDay};
  FaultRecords records;
  std::vector<HostLoad> loads;

  std::uint32_t AddHost();
  void Job(std::uint32_t host, Interval run, const std::string& state = "COMPLETED");
  void Work(std::uint32_t host, Interval work);
  void Error(std::uint32_t host, TimeNs time);
  void Silence(std::uint32_t host, Interval silence);
  // Runs of 20 minutes to 6 hours through the period, with pauses of 5 minutes to 3 hours.
  std::vector<Interval> RandomRuns(Random& random) const;
  // A host whose jobs work from within two minutes of their start.
  std::uint32_t AddWorkingHost(Random& random);

  Alignment Align(Movable jobs = Movable::kAll, Movable logs = Movable::kAll, Movable telemetry = Movable::kAll) const;
};

}  // namespace gputriage::clocks
