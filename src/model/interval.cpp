#include "model/interval.h"

namespace gputriage {

std::vector<Interval> Unite(std::vector<Interval> intervals, TimeNs bridged_ns) {
  std::ranges::sort(intervals);
  std::vector<Interval> united;
  for (const Interval& interval : intervals) {
    if (united.empty() || interval.from - united.back().until > bridged_ns) united.push_back(interval);
    united.back().until = std::max(united.back().until, interval.until);
  }
  return united;
}

}  // namespace gputriage
