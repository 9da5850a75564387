#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "io/input.h"
#include "model/interval.h"

namespace gputriage::sources {

// Reads the times of one file, under its zone and its order of day and month.
class TimeCells {
 public:
  explicit TimeCells(io::Input& input, bool named_utc = false)
      : input_(input), zone_(named_utc ? TimeZone() : input.Options().zone), order_(input.Options().date_order) {}

  // Leaves `time` unset for a cell that says there is none, and returns false for one that cannot be read. In the hour
  // that repeats when clocks go back, the time is taken to follow `earlier`.
  bool Read(std::string_view cell, std::uint64_t line, std::optional<TimeNs>& time,
            std::optional<TimeNs> earlier = std::nullopt);
  // Under --timezone, a time in that hour has two readings.
  Interval Readings(std::string_view cell, std::uint64_t line);

 private:
  io::Input& input_;
  std::optional<TimeZone> zone_;
  DateOrder order_;
  bool saw_time_ = false;
  bool saw_local_time_ = false;
};

// Unknown, None, an empty cell and the like.
bool MeansNoTime(std::string_view cell);

}  // namespace gputriage::sources
