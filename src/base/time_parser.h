#pragma once

#include <optional>
#include <string_view>

#include "base/time.h"

namespace gputriage {

struct ParsedTime {
  TimeNs ns = 0;
  bool is_local = false;  // the text gave no zone, so `ns` is the clock's reading as if it were UTC
};

// Which comes first in a date such as 03/04/2026.
enum class DateOrder { kUnknown, kDayFirst, kMonthFirst };

// The one time parser: ISO 8601 and its relatives, nvidia-smi's 2026/03/01 12:00:00.000, month names, `date` output,
// AM and PM, a date alone, and epoch s, ms, us or ns (told by size, parsed exactly). Under kUnknown a date whose day
// and month could be swapped gives nothing.
std::optional<ParsedTime> ParseTime(std::string_view text, DateOrder order = DateOrder::kUnknown);

// True when the text reads as two different times under the two orders.
bool HasAmbiguousDate(std::string_view text);
// True for a date in digits with the year last, even one such as 03/03/2026 that reads the same in both orders.
bool NeedsDateOrder(std::string_view text);
// The order that this text proves (13/04/2026), or kUnknown.
DateOrder ProvenDateOrder(std::string_view text);

}  // namespace gputriage
