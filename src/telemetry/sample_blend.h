#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "model/metrics.h"

namespace gputriage::telemetry {

// Calls visit(position) for each set bit.
template <typename Visit>
inline void ForEachBit(std::uint64_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(std::size_t{static_cast<unsigned>(std::countr_zero(bits))});
}

// Combines the samples of one device at one time: a gauge is averaged, and a counter or a code takes the highest.
// The readings that pods and MIG slices have of their own make up the card's, unless the card has a row too.
class SampleBlend {
 public:
  void Start(const Sample& sample) {
    // Most of a sample is the room for readings that it lacks.
    std::memcpy(static_cast<void*>(&sample_), &sample, offsetof(Sample, values));
    ForEachBit(sample.present, [&](std::size_t i) { sample_.values[i] = sample.values[i]; });
    repeated_ = from_parts_ = 0;
    parts_.clear();
    if (const MetricSet own = sample.present & sample.row.OwnMetrics()) [[unlikely]] {
      sample_.present &= ~own;
      AddParts(sample, own);
    }
  }

  void Add(const Sample& other) {
    const MetricSet own = other.present & other.row.OwnMetrics();
    const MetricSet whole = other.present & ~own;
    sample_.present &= ~(whole & from_parts_);
    from_parts_ &= ~whole;
    ForEachBit(whole, [&](std::size_t i) {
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
    sample_.present |= whole;
    sample_.reasons |= other.reasons;
    sample_.reasons_known |= other.reasons_known;
    if (own != 0) AddParts(other, own);
  }

  const Sample& Get() const { return sample_; }

 private:
  struct Part {
    CardRow row;  // with a holder only where the reading is that pod's
    Metric metric = Metric::kUtilPct;
    double value = 0;
  };

  void AddParts(const Sample& sample, MetricSet own);
  bool PodsDiffer(std::uint16_t slice) const;
  void SumParts(Metric metric);

  std::vector<Part> parts_;  // by metric, slice and holder
  MetricSet from_parts_ = 0;
  Sample sample_{};
  MetricSet repeated_ = 0;
  std::array<std::uint32_t, kMetricCount> counts_{};
};

}  // namespace gputriage::telemetry
