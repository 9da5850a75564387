#pragma once

#include <optional>

#include "base/time_zone.h"
#include "sources/kernel/prefix.h"

namespace gputriage::sources::kernel {

// Dates the lines of one file in UTC, supplying the zone and the year where they have none.
class Calendar {
 public:
  // Without `first_year`, it is the last that does not put the first line after `file_time`.
  Calendar(TimeZone zone, std::optional<int> first_year, TimeNs file_time);

  // `previous` is the time of the same host's line before.
  TimeNs ToUtc(const Prefix& prefix, std::optional<TimeNs> previous);

  bool UsedZone() const { return used_zone_; }
  // Unset when every line had its year.
  std::optional<int> FirstYear() const { return first_ ? first_year_ : std::nullopt; }
  // False when a line came out later than the file, or on a 29 February that never was.
  bool YearFits() const { return year_fits_; }

 private:
  TimeNs SupplyYear(const Prefix& prefix, std::optional<TimeNs> previous);

  TimeZone zone_;
  std::optional<int> first_year_;
  TimeNs latest_possible_;
  std::optional<TimeNs> first_;  // local, as is last_
  TimeNs last_ = 0;
  int last_year_ = 0;
  bool used_zone_ = false;
  bool year_fits_ = true;
};

}  // namespace gputriage::sources::kernel
