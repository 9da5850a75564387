#include "stats/welch.h"

#include <cmath>

#include "stats/distributions.h"

namespace gputriage::stats {

std::optional<Interval> WelchInterval(std::span<const double> a, std::span<const double> b) {
  if (a.size() < 2 || b.size() < 2) return std::nullopt;
  double variance = 0;
  double spread_of_variance = 0;
  for (const std::span<const double> values : {a, b}) {
    const auto count = static_cast<double>(values.size());
    const double of_mean = std::pow(StandardDeviation(values), 2) / count;
    variance += of_mean;
    spread_of_variance += of_mean * of_mean / (count - 1);
  }
  const double reach = spread_of_variance > 0
                           ? StudentQuantile(0.975, variance * variance / spread_of_variance) * std::sqrt(variance)
                           : 0;
  return Interval{Mean(a) - Mean(b) - reach, Mean(a) - Mean(b) + reach};
}

}  // namespace gputriage::stats
