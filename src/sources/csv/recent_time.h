#pragma once

#include <array>
#include <cstring>
#include <string_view>

#include "base/text.h"
#include "base/time.h"

namespace gputriage::sources {

// A short cut for nvidia-smi's 2026/03/01 12:00:00.250: a row nearly always shares the minute of the row before, and
// then only the seconds need reading.
class RecentTime {
 public:
  void Remember(std::string_view cell, TimeNs time) {
    if (!HasUsualShape(cell)) return;
    std::memcpy(minute_text_.data(), cell.data(), minute_text_.size());
    minute_ns_ = time - WithinMinuteNs(cell);
  }

  bool Continues(std::string_view cell, TimeNs& time) const {
    if (!HasUsualShape(cell) || std::memcmp(cell.data(), minute_text_.data(), minute_text_.size()) != 0) return false;
    time = minute_ns_ + WithinMinuteNs(cell);
    return true;
  }

 private:
  static bool HasUsualShape(std::string_view cell) {
    return cell.size() == 23 && cell[16] == ':' && cell[17] <= '5' && IsDigit(cell[17]) && IsDigit(cell[18]) &&
           cell[19] == '.' && IsDigit(cell[20]) && IsDigit(cell[21]) && IsDigit(cell[22]);
  }
  static TimeNs WithinMinuteNs(std::string_view cell) {
    const auto digit = [&](std::size_t at) { return cell[at] - '0'; };
    return (digit(17) * 10000 + digit(18) * 1000 + digit(20) * 100 + digit(21) * 10 + digit(22)) * TimeNs{1'000'000};
  }

  std::array<char, 16> minute_text_{};
  TimeNs minute_ns_ = 0;
};

}  // namespace gputriage::sources
