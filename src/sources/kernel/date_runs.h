#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sources/kernel/entry.h"

// Finds the lines of a file that a wrong clock dated, from the jumps into and out of them.
namespace gputriage::sources::kernel {

// Lines of one host, each within a day of the one before. Times are as written; without a year they start in 1970.
struct DateRun {
  Prefix first_line;  // only the dates of these two stay valid
  Prefix last_line;
  TimeNs first = 0;
  TimeNs last = 0;
  Interval span;
  std::size_t busy_hours = 0;
  std::size_t routine_lines = 0;  // which a file of picked errors lacks
  bool has_error = false;
  bool has_restart = false;

  bool Yearless() const { return first_line.dating == Dating::kYearless; }
};

// Takes a dated line.
void ExtendRuns(std::vector<DateRun>& runs, const Entry& entry);

// Puts a stray run next to a line whose date is sound. Its own lines keep their distances where there is room.
struct Redating {
  std::optional<Prefix> neighbour;  // unset: the lines stay undated
  TimeNs origin = 0;                // the written time that falls on the neighbour's
  Interval room;                    // about the neighbour's time

  TimeNs Offset(TimeNs written) const { return std::clamp(written - origin, room.from, room.until); }
};

using RunsByHost = std::map<std::string, std::vector<DateRun>>;
using StrayRuns = std::map<std::string, std::map<std::size_t, Redating>, std::less<>>;  // by host and run

StrayRuns FindStrayRuns(const RunsByHost& runs, TimeNs file_time);

}  // namespace gputriage::sources::kernel
