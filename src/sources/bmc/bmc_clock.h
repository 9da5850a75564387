#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time_parser.h"
#include "model/sample.h"

namespace gputriage::sources {

// The timestamps of `ipmitool dcmi power reading`, for a log without the host's time. A BMC's clock may stand still,
// jump, or believe that it is 1970, and the date follows an unknown locale, so all of them are surveyed before use.
class BmcClock {
 public:
  enum class Trust { kNothing, kIntervals, kDates };

  explicit BmcClock(DateOrder order) : order_(order) {}

  void Survey(std::string_view timestamp);
  Trust Verdict() const;

  // Takes the timestamps again, in order. False for one that is cut short.
  bool Advance(std::string_view timestamp);
  // Gives the time of the latest timestamp, or of the first before any.
  void Stamp(Sample& sample) const;

 private:
  // Counts on across midnight.
  struct Stopwatch {
    std::optional<TimeNs> time_of_day;
    TimeNs elapsed = 0;

    bool Advance(std::string_view timestamp);
  };

  DateOrder order_;
  Stopwatch surveyed_;
  Stopwatch running_;
  std::string current_;
  std::size_t count_ = 0;
  bool steady_ = true;
  bool dated_ = true;
  bool ambiguous_ = false;
};

}  // namespace gputriage::sources
