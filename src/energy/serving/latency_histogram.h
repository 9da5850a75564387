#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace gputriage::serving {

// Latencies from 0.1 ms to a day, to within 0.4%, in fixed memory. It also counts exactly those above a target.
class LatencyHistogram {
 public:
  explicit LatencyHistogram(double target_s = 0) : target_s_(target_s), counts_(kBins) {}

  void Add(double latency_s, std::uint64_t count = 1) {
    const std::uint64_t bits =
        std::bit_cast<std::uint64_t>(std::clamp(latency_s, kShortestS, kLongestS)) >> kDroppedBits;
    counts_[bits - kFirstBin] += count;
    count_ += count;
    above_target_ += latency_s > target_s_ ? count : 0;
  }
  void Add(const LatencyHistogram& other);

  std::uint64_t Count() const { return count_; }
  std::uint64_t AboveTarget() const { return above_target_; }
  // NaN when empty. It is on the same side of the target as the exact quantile.
  double Quantile(double share) const;

 private:
  // A bin is a double's exponent and first seven bits.
  static constexpr int kDroppedBits = 52 - 7;
  static constexpr double kShortestS = 0x1p-13;
  static constexpr double kLongestS = 0x1p17;
  static constexpr std::uint64_t kFirstBin = std::bit_cast<std::uint64_t>(kShortestS) >> kDroppedBits;
  static constexpr std::size_t kBins = (std::bit_cast<std::uint64_t>(kLongestS) >> kDroppedBits) - kFirstBin + 1;

  double target_s_;
  std::vector<std::uint64_t> counts_;
  std::uint64_t count_ = 0;
  std::uint64_t above_target_ = 0;
};

}  // namespace gputriage::serving
