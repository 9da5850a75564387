#pragma once

#include <array>
#include <cstring>
#include <optional>
#include <string_view>

#include "base/text.h"
#include "base/time_parser.h"

namespace gputriage::telemetry {

// ParseTime with a short cut for nvidia-smi's 2026/03/01 12:00:00.250: a row nearly always shares the minute of the row
// before, and then only the seconds need reading.
class RecentTime {
 public:
  std::optional<ParsedTime> Parse(std::string_view cell, DateOrder order) {
    const bool usual = cell.size() == 23 && cell[16] == ':' && cell[17] <= '5' && IsDigit(cell[17]) &&
                       IsDigit(cell[18]) && cell[19] == '.' && IsDigit(cell[20]) && IsDigit(cell[21]) &&
                       IsDigit(cell[22]);
    if (!usual) return ParseTime(cell, order);
    TimeNs within_minute_ms = 0;
    for (const std::size_t at : {17, 18, 20, 21, 22}) within_minute_ms = within_minute_ms * 10 + (cell[at] - '0');
    const TimeNs within_minute_ns = within_minute_ms * 1'000'000;
    if (!minute_ || std::memcmp(cell.data(), minute_text_.data(), minute_text_.size()) != 0) {
      std::memcpy(minute_text_.data(), cell.data(), minute_text_.size());
      minute_ = ParseTime(cell, order);
      if (!minute_) return std::nullopt;
      minute_->ns -= within_minute_ns;
    }
    return ParsedTime{minute_->ns + within_minute_ns, minute_->is_local};
  }

 private:
  std::array<char, 16> minute_text_{};
  std::optional<ParsedTime> minute_;
};

}  // namespace gputriage::telemetry
