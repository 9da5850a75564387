#include "faults/downtime.h"

#include <algorithm>
#include <map>

namespace gputriage::faults {

Downtime::Downtime(const DownSpans& spans, TimeNs window_start, TimeNs window_end)
    : since(window_start), until(window_end) {
  for (const auto& [node, down] : spans) {
    for (const Interval& span : down) changes.insert(changes.end(), {{span.from, node, 1}, {span.until, node, -1}});
  }
  std::ranges::sort(changes, {}, &DownChange::time);
}

std::vector<DownLevel> Downtime::Levels(std::span<const int> copies) const {
  std::vector<DownLevel> levels;
  DownLevel level{.span = {since, since}};
  const auto close_at = [&](TimeNs time) {
    level.span.until = time;
    if (!level.span.Empty()) levels.push_back(level);
    level.span.from = time;
  };
  for (const DownChange& change : changes) {
    const int weight = copies.empty() ? 1 : copies[change.node];
    if (weight == 0) continue;
    close_at(change.time);
    level.down += change.step * weight;
  }
  close_at(until);
  return levels;
}

int DownQuantile(std::span<const DownLevel> levels, double share) {
  std::map<int, double> seconds_at;
  for (const DownLevel& level : levels) seconds_at[level.down] += level.span.DurationS();
  double total_s = 0;
  for (const auto& [down, seconds] : seconds_at) total_s += seconds;
  double below_s = 0;
  for (const auto& [down, seconds] : seconds_at) {
    below_s += seconds;
    if (below_s >= share * total_s) return down;
  }
  return 0;
}

}  // namespace gputriage::faults
