#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "model/interval.h"

// How many nodes were down at each moment.
namespace gputriage::faults {

// By node. Each node's are united, so that it is down only once at a time.
using DownSpans = std::map<std::uint32_t, std::vector<Interval>>;

struct DownChange {
  TimeNs time = 0;
  std::uint32_t node = 0;
  int step = 0;  // 1 when it goes down, -1 when it comes back
};

struct DownLevel {
  Interval span;
  int down = 0;
};

struct Downtime {
  TimeNs since = 0;
  TimeNs until = 0;
  std::vector<DownChange> changes;  // in order

  Downtime() = default;
  Downtime(const DownSpans& spans, TimeNs window_start, TimeNs window_end);

  // Covers the window. Node i counts copies[i] times; without `copies`, once.
  std::vector<DownLevel> Levels(std::span<const int> copies = {}) const;
};

// The smallest count that was not exceeded for `share` of the time.
int DownQuantile(std::span<const DownLevel> levels, double share);

}  // namespace gputriage::faults
