#include "sources/stray_dates.h"

#include <algorithm>
#include <chrono>

#include "io/environment.h"

namespace gputriage::sources {

bool IsImpossibleDate(TimeNs time) {
  constexpr TimeNs kYear2002 = 1'009'843'200 * kNsPerSecond;
  constexpr TimeNs kYear2035 = 2'051'222'400 * kNsPerSecond;  // in case this machine's own clock is behind
  return time < kYear2002 || (time > kYear2035 && time > io::WallTime() + 10 * kNsPerYear);
}

bool IsAroundNewYear(TimeNs time) {
  using namespace std::chrono;
  const auto month_of = [](TimeNs at) {
    return year_month_day(floor<days>(sys_time<nanoseconds>(nanoseconds(at)))).month();
  };
  return month_of(time - kNsPerDay) == December && month_of(time + 12 * kNsPerHour) == January;
}

bool LooksLikeClockReset(TimeNs time) {
  constexpr TimeNs kZoneStep = kNsPerHour / 2;
  return (time % kZoneStep + kZoneStep) % kZoneStep < kZoneStep / 3 && IsAroundNewYear(time);
}

StrayDates::StrayDates(std::vector<TimeNs> times) {
  std::erase_if(times, IsImpossibleDate);
  if (times.empty()) return;
  const auto [first, last] = std::ranges::minmax(times);
  latest_ = last;
  if (last - first <= kNsPerYear) return;
  std::vector<Interval> points;
  points.reserve(times.size());
  for (const TimeNs time : times) points.push_back({time, time});
  const std::vector<Interval> eras = Unite(std::move(points), kNsPerYear);
  for (const Interval& era : eras) {
    const bool ahead = era != eras.front() && era.from > io::WallTime();
    const bool reset = era != eras.back() && era.until - era.from < 2 * kNsPerDay && LooksLikeClockReset(era.from);
    if (ahead || reset) {
      strays_.push_back(era);
    } else {
      latest_ = era.until;
    }
  }
}

bool StrayDates::Has(std::optional<TimeNs> time) const {
  return time && (IsImpossibleDate(*time) || std::ranges::any_of(strays_, [&](const Interval& era) {
                    return era.Touches({*time, *time});
                  }));
}

}  // namespace gputriage::sources
