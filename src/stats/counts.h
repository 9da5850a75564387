#pragma once

#include <cstdint>
#include <optional>

#include "stats/descriptive.h"

// Exact inference for counts of events. Intervals are two-sided, at 95%.
namespace gputriage::stats {

// Garwood's limits of the expected count.
Interval PoissonInterval(std::uint64_t count);
// One-sided, at 95%: 3.0 for a count of zero.
double PoissonUpperBound(std::uint64_t count);

// Clopper and Pearson's limits. Without trials, 0 to 1.
Interval ProportionInterval(std::uint64_t successes, std::uint64_t trials);

struct RateRatio {
  std::optional<double> ratio;  // a's rate over b's; unset when b has no event or either has no exposure
  Interval interval;            // the high end is infinity where the data set no bound
};
// Conditional on the total count.
RateRatio CompareRates(std::uint64_t count_a, double exposure_a, std::uint64_t count_b, double exposure_b);

// The chance of `at_least` successes or more.
double BinomialTail(std::uint64_t at_least, std::uint64_t trials, double probability);

}  // namespace gputriage::stats
