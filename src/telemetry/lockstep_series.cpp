#include "telemetry/lockstep_series.h"

#include <algorithm>

namespace gputriage::telemetry {

Series& FlagSeries(DeviceDigest& digest, std::size_t flag) {
  return flag < reason::kCount ? digest.reasons[flag] : flag == reason::kCount ? digest.thermal : digest.hardware;
}

void LockstepSeries::Start(const Sample& sample, std::uint32_t active) {
  ForEachBit(gauges_, [&](std::size_t i) {
    const double value = first_values_[i] = sample.values[i];
    values_[i] = {0, value, value, value};
  });
  first_active_ = active;
  active_samples_ = {};
  integrals_.assign(1, {});
}

void LockstepSeries::BringForward(std::int32_t size_class) {
  const auto found = std::ranges::find(integrals_, size_class, &Integrals::size_class);
  Integrals& wanted = found != integrals_.end() ? *found : integrals_.emplace_back(Integrals{size_class});
  std::swap(integrals_[0], wanted);
}

void LockstepSeries::Flush(DeviceDigest& digest) {
  if (pace_.Empty()) return;
  const auto append = [&](Series& whole, const Gauge& gauge, double first_value, auto integral_of) {
    Series series = pace_;
    series.sum = gauge.sum;
    series.min = gauge.min;
    series.max = gauge.max;
    series.first_value = first_value;
    series.last_value = gauge.last;
    for (IntervalTotals& totals : series.intervals) {
      totals.integral = integral_of(*std::ranges::find(integrals_, totals.size_class, &Integrals::size_class));
    }
    AppendSeries(whole, SeriesKind::kGauge, series, true);
  };
  ForEachBit(gauges_, [&](std::size_t i) {
    append(digest.metrics[i], values_[i], first_values_[i], [&](const Integrals& all) { return all.gauges[i]; });
  });
  ForEachBit(flags_, [&](std::size_t flag) {
    const std::uint64_t active = active_samples_[flag];
    const Gauge gauge{.sum = static_cast<double>(active),
                      .min = active == pace_.count ? 1.0 : 0.0,
                      .max = active > 0 ? 1.0 : 0.0,
                      .last = static_cast<double>(last_active_ >> flag & 1U)};
    append(FlagSeries(digest, flag), gauge, first_active_ >> flag & 1U,
           [&](const Integrals& all) { return all.flags[flag]; });
  });
  pace_ = {};
}

}  // namespace gputriage::telemetry
