#pragma once

#include "stats/descriptive.h"

namespace gputriage::stats {

// The 95% interval of mean(a) - mean(b), for independent values whose variances may differ. Each needs two.
std::optional<Interval> WelchInterval(std::span<const double> a, std::span<const double> b);

}  // namespace gputriage::stats
