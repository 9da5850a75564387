#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "stats/descriptive.h"

namespace gputriage::stats {

struct Spell {
  double length = 0;
  bool ended = false;  // false: censored, still going when last seen
};

struct SurvivalPoint {
  double time = 0;
  std::size_t at_risk = 0;
  double survival = 1;
  Interval interval{0, 1};  // 95%, by Greenwood's variance on the log-log scale
};

// The Kaplan-Meier estimate.
class SurvivalCurve {
 public:
  SurvivalCurve() = default;
  explicit SurvivalCurve(std::vector<Spell> spells);

  // A point for each time at which a spell ended.
  const std::vector<SurvivalPoint>& Steps() const { return steps_; }
  double Longest() const { return lengths_.empty() ? 0 : lengths_.back(); }
  // Nothing beyond the longest spell, unless the curve has reached zero.
  std::optional<SurvivalPoint> At(double time) const;
  // The first time by which `share` have ended; nothing if the curve never falls so far.
  std::optional<double> Quantile(double share) const;
  // Where the limits of the curve cross that share. The high end is infinity if the upper limit never does.
  std::optional<Interval> QuantileInterval(double share) const;

 private:
  std::vector<double> lengths_;  // in order
  std::vector<SurvivalPoint> steps_;
};

struct LogRank {
  double chi_squared = 0;
  int degrees = 0;
  double p = 1;
  std::vector<double> expected;  // the endings of each group if all were alike
};
// Nothing unless two groups were at risk when some spell ended.
std::optional<LogRank> LogRankTest(const std::vector<std::vector<Spell>>& groups);

}  // namespace gputriage::stats
