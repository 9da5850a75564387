#pragma once

#include <optional>
#include <vector>

#include "model/interval.h"

// Dates that a wrong clock wrote.
namespace gputriage::sources {

inline constexpr TimeNs kNsPerYear = 365 * kNsPerDay;

// Before there were such records, or over ten years ahead.
bool IsImpossibleDate(TimeNs time);
// Midnight of 1 January, as some time zone shows it. `time` may be local.
bool IsAroundNewYear(TimeNs time);
// The first minutes after that, where a clock without a battery starts.
bool LooksLikeClockReset(TimeNs time);

// Judges the times of a table whose rows have no order. Those that are merely old or rare are not stray.
class StrayDates {
 public:
  explicit StrayDates(std::vector<TimeNs> times);

  bool Has(std::optional<TimeNs> time) const;
  // Of the other times.
  std::optional<TimeNs> Latest() const { return latest_; }

 private:
  std::vector<Interval> strays_;
  std::optional<TimeNs> latest_;
};

}  // namespace gputriage::sources
