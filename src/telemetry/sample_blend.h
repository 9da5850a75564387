#pragma once

#include <algorithm>
#include <bit>

#include "model/metrics.h"

namespace gputriage::telemetry {

// Calls visit(position) for each set bit.
template <typename Visit>
inline void ForEachBit(std::uint32_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(std::size_t{static_cast<unsigned>(std::countr_zero(bits))});
}

// Combines the samples of one device at one time: a gauge is averaged, and a counter or a code takes the highest.
class SampleBlend {
 public:
  void Start(const Sample& sample) {
    sample_ = sample;
    repeated_ = 0;
  }

  void Add(const Sample& other) {
    ForEachBit(other.present, [&](std::size_t i) {
      const auto metric = static_cast<Metric>(i);
      double& value = sample_.values[i];
      if (!sample_.Has(metric)) {
        value = other.values[i];
      } else if (kMetricInfo[i].kind != MetricKind::kGauge) {
        value = std::max(value, other.values[i]);
      } else {
        counts_[i] = (repeated_ & Bit(metric)) != 0 ? counts_[i] + 1 : 2;
        repeated_ |= Bit(metric);
        value += (other.values[i] - value) / counts_[i];
      }
    });
    sample_.present |= other.present;
    sample_.reasons |= other.reasons;
    sample_.reasons_known |= other.reasons_known;
  }

  const Sample& Get() const { return sample_; }

 private:
  Sample sample_{};
  std::uint32_t repeated_ = 0;
  std::array<std::uint32_t, kMetricCount> counts_{};
};

}  // namespace gputriage::telemetry
