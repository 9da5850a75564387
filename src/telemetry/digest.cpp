#include "telemetry/digest.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gputriage::telemetry {

std::uint64_t& TempHistogram::Widen(std::int32_t step) {
  if (counts.empty()) first_step = step;
  if (step < first_step) {
    counts.insert(counts.begin(), static_cast<std::size_t>(first_step - step), 0);
    first_step = step;
  }
  const auto at = static_cast<std::size_t>(step - first_step);
  counts.resize(std::max(counts.size(), at + 1));
  return counts[at];
}

void TempHistogram::Add(const TempHistogram& other) {
  for (std::size_t i = 0; i < other.counts.size(); ++i) {
    Widen(other.first_step + static_cast<std::int32_t>(i)) += other.counts[i];
  }
}

std::optional<double> TempHistogram::Quantile(double share) const {
  const auto total = static_cast<double>(std::accumulate(counts.begin(), counts.end(), std::uint64_t{0}));
  const double rank = std::max(1.0, std::ceil(share * total));
  double seen = 0;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    seen += static_cast<double>(counts[i]);
    if (seen >= rank) return (first_step + static_cast<double>(i)) / kStepsPerDegree;
  }
  return std::nullopt;
}

}  // namespace gputriage::telemetry
