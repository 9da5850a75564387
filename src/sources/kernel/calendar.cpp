#include "sources/kernel/calendar.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace gputriage::sources::kernel {
namespace {

constexpr TimeNs kClockSlack = 2 * kNsPerDay;  // zones, and clocks that disagree

int YearOf(TimeNs time) {
  using namespace std::chrono;
  return static_cast<int>(year_month_day(sys_days(days(time / kNsPerDay))).year());
}

TimeNs InYear(const Prefix& prefix, int year) {
  using namespace std::chrono;
  const sys_days date = std::chrono::year(std::clamp(year, 1900, 2115)) / month(prefix.month) / day(prefix.day);
  return date.time_since_epoch().count() * kNsPerDay + prefix.time;
}

// Lines come a little out of order, also across New Year; a fall of many months is the next year.
int YearAfter(const Prefix& prefix, TimeNs earlier) {
  const int year = YearOf(earlier);
  const TimeNs step = InYear(prefix, year) - earlier;
  if (step < -120 * kNsPerDay) return year + 1;
  return step > 330 * kNsPerDay ? year - 1 : year;
}

}  // namespace

Calendar::Calendar(TimeZone zone, std::optional<int> first_year, TimeNs file_time)
    : zone_(std::move(zone)), first_year_(first_year), latest_possible_(file_time + kClockSlack) {}

TimeNs Calendar::ToUtc(const Prefix& prefix, std::optional<TimeNs> previous) {
  if (prefix.dating == Dating::kUtc) return prefix.time;
  used_zone_ = true;
  return zone_.ToUtc(prefix.dating == Dating::kLocal ? prefix.time : SupplyYear(prefix, previous), previous);
}

TimeNs Calendar::SupplyYear(const Prefix& prefix, std::optional<TimeNs> previous) {
  if (!first_) {
    const int file_year = YearOf(latest_possible_);
    last_year_ = first_year_.value_or(InYear(prefix, file_year) > latest_possible_ ? file_year - 1 : file_year);
    first_year_ = last_year_;
    last_ = InYear(prefix, last_year_);
    first_ = last_;
  }
  const auto follows_last = [&](TimeNs time) { return time > last_ - kClockSlack && time < last_ + 31 * kNsPerDay; };
  TimeNs time = InYear(prefix, last_year_);
  if (!follows_last(time)) {
    last_year_ = YearAfter(prefix, last_);
    // Where the logs of several hosts were joined end to end, each starts again.
    if (!follows_last(InYear(prefix, last_year_)) && (previous || time < last_)) {
      last_year_ = YearAfter(prefix, previous.value_or(*first_));
    }
    time = InYear(prefix, last_year_);
  }
  const bool false_leap_day = prefix.month == 2 && prefix.day == 29 && !std::chrono::year(last_year_).is_leap();
  if (time > latest_possible_ || false_leap_day) year_fits_ = false;
  last_ = time;
  return time;
}

}  // namespace gputriage::sources::kernel
