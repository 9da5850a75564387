#include "energy/serving/latency_histogram.h"

#include <cmath>

namespace gputriage::serving {

void LatencyHistogram::Add(const LatencyHistogram& other) {
  for (std::size_t bin = 0; bin < kBins; ++bin) counts_[bin] += other.counts_[bin];
  count_ += other.count_;
  above_target_ += other.above_target_;
}

double LatencyHistogram::Quantile(double share) const {
  if (count_ == 0) return NAN;
  const auto rank = static_cast<std::uint64_t>(std::max(1.0, std::ceil(share * static_cast<double>(count_) - 1e-9)));
  std::uint64_t seen = 0;
  std::size_t bin = 0;
  while ((seen += counts_[bin]) < rank) ++bin;
  const auto middle_s = std::bit_cast<double>((2 * (kFirstBin + bin) + 1) << (kDroppedBits - 1));
  return rank <= count_ - above_target_ ? std::min(middle_s, target_s_)
                                        : std::max(middle_s, std::nextafter(target_s_, kLongestS));
}

}  // namespace gputriage::serving
