#include "energy/serving/engine_metrics.h"

#include <algorithm>
#include <cmath>

namespace gputriage::serving {

TargetBucket::TargetBucket(std::span<const double> edges_s, double target_s) {
  constexpr double kRounding = 1 + 1e-9;
  // Latencies have an exponential tail, which is taken to fall by this factor across a bucket.
  constexpr double kTailFall = 0.05;
  const auto above = std::ranges::upper_bound(edges_s, target_s * kRounding);
  lower_s = above == edges_s.begin() ? 0 : above[-1];
  upper_s = above == edges_s.end() ? INFINITY : *above;
  const double position = (target_s - lower_s) / (upper_s - lower_s);
  missed_share = std::min(1.0, (std::pow(kTailFall, position) - kTailFall) / (1 - kTailFall));
}

}  // namespace gputriage::serving
