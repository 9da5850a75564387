#pragma once

#include <optional>
#include <string_view>

#include "base/time.h"

// The grammar behind ParseTime. Other code uses time_parser.h.
namespace gputriage {

// The fields of a time as it was written, not yet checked against the calendar.
struct SpelledTime {
  enum class Order {
    kFixed,
    kDayFirstByCustom,  // 03.04.2026
    kOpen,              // 03/04/2026
    kOpenWithYear,      // 03-04-26, where the year could also be first
  };

  int year = 0;
  int month = 0;  // under an open order, the second number
  int day = 0;    // under an open order, the first number
  int hour = 0;
  int minute = 0;
  int second = 0;
  TimeNs fraction_ns = 0;
  std::optional<int> offset_s;
  Order order = Order::kFixed;
};

std::optional<SpelledTime> ReadSpelledTime(std::string_view text);

// Seconds east of UTC from "+02:00", "-0530", "+2" or "UTC+02:00".
std::optional<int> ParseUtcOffset(std::string_view text);

}  // namespace gputriage
