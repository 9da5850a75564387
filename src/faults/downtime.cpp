#include "faults/downtime.h"

#include <algorithm>
#include <map>
#include <utility>

namespace gputriage::faults {

std::vector<DownSpan> MergeSpans(std::vector<DownSpan> spans) {
  std::ranges::sort(spans, {}, [](const DownSpan& span) { return std::pair(span.node, span.start); });
  std::vector<DownSpan> merged;
  for (const DownSpan& span : spans) {
    if (span.end <= span.start) continue;
    if (!merged.empty() && merged.back().node == span.node && span.start <= merged.back().end) {
      merged.back().end = std::max(merged.back().end, span.end);
    } else {
      merged.push_back(span);
    }
  }
  return merged;
}

double TotalHours(std::span<const DownSpan> spans) {
  double total_s = 0;
  for (const DownSpan& span : spans) total_s += ToSeconds(span.end - span.start);
  return total_s / kSecondsPerHour;
}

Downtime::Downtime(std::span<const DownSpan> merged, TimeNs window_start, TimeNs window_end)
    : since(window_start), until(window_end) {
  for (const DownSpan& span : merged) {
    changes.push_back({span.start, span.node, 1});
    changes.push_back({span.end, span.node, -1});
  }
  std::ranges::sort(changes, {}, &DownChange::time);
}

std::vector<DownLevel> Downtime::Levels(std::span<const int> copies) const {
  std::vector<DownLevel> levels;
  DownLevel level{.start = since};
  const auto close_at = [&](TimeNs time) {
    level.end = time;
    if (level.end > level.start) levels.push_back(level);
    level.start = time;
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
  for (const DownLevel& level : levels) seconds_at[level.down] += ToSeconds(level.end - level.start);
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
