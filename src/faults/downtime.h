#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/time.h"

// How many nodes were down at each moment.
namespace gputriage::faults {

struct DownSpan {
  std::uint32_t node = 0;
  TimeNs start = 0;
  TimeNs end = 0;
};

// Joins the spans of a node that overlap, so that it is down only once at a time.
std::vector<DownSpan> MergeSpans(std::vector<DownSpan> spans);
double TotalHours(std::span<const DownSpan> spans);

struct DownChange {
  TimeNs time = 0;
  std::uint32_t node = 0;
  int step = 0;  // 1 when it goes down, -1 when it comes back
};

struct DownLevel {
  TimeNs start = 0;
  TimeNs end = 0;
  int down = 0;
};

struct Downtime {
  TimeNs since = 0;
  TimeNs until = 0;
  std::vector<DownChange> changes;  // in order

  Downtime() = default;
  Downtime(std::span<const DownSpan> merged, TimeNs window_start, TimeNs window_end);

  // Covers the window. Node i counts copies[i] times; without `copies`, once.
  std::vector<DownLevel> Levels(std::span<const int> copies = {}) const;
};

// The smallest count that was not exceeded for `share` of the time.
int DownQuantile(std::span<const DownLevel> levels, double share);

}  // namespace gputriage::faults
