#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

namespace date {
class time_zone;
}

namespace gputriage {

// Turns local clock readings into UTC. Cheap to copy; each thread needs its own copy.
class TimeZone {
 public:
  TimeZone() = default;  // UTC
  // "Europe/Oslo", "UTC" or "+02:00". Throws UsageError.
  static TimeZone Named(std::string_view name);

  const std::string& Name() const { return name_; }

  // In the hour that repeats when clocks go back, `previous` (the record before, in UTC) decides which one is meant.
  TimeNs ToUtc(TimeNs local_ns, std::optional<TimeNs> previous = std::nullopt) {
    return zone_ == nullptr ? local_ns - offset_ns_ : LookUp(local_ns, previous);
  }

 private:
  TimeNs LookUp(TimeNs local_ns, std::optional<TimeNs> previous);

  std::string name_ = "UTC";
  const date::time_zone* zone_ = nullptr;
  TimeNs offset_ns_ = 0;
  // Local times in this range are known to have `offset_ns_`.
  TimeNs cached_from_ns_ = 0;
  TimeNs cached_until_ns_ = 0;
};

}  // namespace gputriage
