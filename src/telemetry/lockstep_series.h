#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "telemetry/digest.h"
#include "telemetry/sample_blend.h"
#include "telemetry/series_update.h"

namespace gputriage::telemetry {

// NVML's reasons, then "thermal" and "hardware".
inline constexpr std::size_t kFlagCount = reason::kCount + 2;
Series& FlagSeries(DeviceDigest& digest, std::size_t flag);

// The gauges and flags that every sample of a device has had so far. They share their times, so one series keeps the
// time for all, and a flag that is off costs nothing. This halves the cost of a sample.
class LockstepSeries {
 public:
  MetricSet Gauges() const { return gauges_; }
  std::uint32_t Flags() const { return flags_; }

  // Drops the gauges and flags that a sample lacks, having written what they held to `digest`.
  void Narrow(MetricSet gauges, std::uint32_t flags, DeviceDigest& digest) {
    if ((gauges_ & ~gauges) == 0 && (flags_ & ~flags) == 0) return;
    Flush(digest);
    gauges_ &= gauges;
    flags_ &= flags;
  }

  [[gnu::always_inline]] void Add(const Sample& sample, std::uint32_t active, Step& step) {
    active &= flags_;
    if (pace_.Empty()) Start(sample, active);
    const bool follows = !pace_.Empty() && sample.time > pace_.last_time;
    AddReading(pace_, SeriesKind::kGauge, sample.time, 0, step);
    if (follows && step.size_class != integrals_[0].size_class) BringForward(step.size_class);
    Integrals& integrals = integrals_[0];
    const double half_step_s = follows ? 0.5 * step.length_s : 0;
    ForEachBit(gauges_, [&](std::size_t i) {
      const double value = sample.values[i];
      Gauge& gauge = values_[i];
      integrals.gauges[i] += (value + gauge.last) * half_step_s;
      gauge = {gauge.sum + value, std::min(gauge.min, value), std::max(gauge.max, value), value};
    });
    ForEachBit(last_active_, [&](std::size_t flag) { integrals.flags[flag] += half_step_s; });
    ForEachBit(active, [&](std::size_t flag) {
      integrals.flags[flag] += half_step_s;
      ++active_samples_[flag];
    });
    last_active_ = active;
  }

  // Appends everything held to the digest's series, and starts afresh.
  void Flush(DeviceDigest& digest);

 private:
  static constexpr std::size_t kGaugeCount = Index(Metric::kEccCorrected);  // health would only take room

  struct Gauge {
    double sum = 0;
    double min = 0;
    double max = 0;
    double last = 0;
  };
  struct Integrals {
    std::int32_t size_class = 0;
    std::array<double, kGaugeCount> gauges{};
    std::array<double, kFlagCount> flags{};
  };

  void Start(const Sample& sample, std::uint32_t active);
  void BringForward(std::int32_t size_class);

  MetricSet gauges_ = Bit(Metric::kEccCorrected) - 1;
  std::uint32_t flags_ = ~0U;
  std::uint32_t first_active_ = 0;
  std::uint32_t last_active_ = 0;
  Series pace_;
  std::vector<Integrals> integrals_;  // the latest class first
  std::array<Gauge, kGaugeCount> values_{};
  std::array<std::uint64_t, kFlagCount> active_samples_{};
  std::array<double, kGaugeCount> first_values_{};
};

}  // namespace gputriage::telemetry
