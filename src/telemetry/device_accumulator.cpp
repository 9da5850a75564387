#include "telemetry/device_accumulator.h"

#include <utility>

#include "telemetry/sample_blend.h"

namespace gputriage::telemetry {
namespace {

constexpr std::uint32_t kThermalFlag = 1U << reason::kCount;
constexpr std::uint32_t kHardwareFlag = kThermalFlag << 1;
constexpr MetricSet kTimeCounters =
    Bit(Metric::kPowerCapS) | Bit(Metric::kSwThermalS) | Bit(Metric::kHwThermalS) | Bit(Metric::kPowerBrakeS);

std::uint32_t ActiveFlags(std::uint32_t reasons) {
  const bool thermal = (reasons & reason::kThermal) != 0;
  return reasons | (thermal ? kThermalFlag : 0) | (IsHardwareThrottled(reasons) ? kHardwareFlag : 0);
}

std::uint32_t KnownFlags(std::uint32_t known) {
  return known | ((known & reason::kThermal) != 0 ? kThermalFlag : 0) |
         ((known & (reason::kPowerBrake | reason::kHwSlowdown)) != 0 ? kHardwareFlag : 0);
}

// The share of the time since its last reading by which a counter of seconds has grown, or -1.
double CounterShare(const Sample& sample, const DeviceDigest& digest, Metric metric) {
  const Series& series = digest[metric];
  if (!sample.Has(metric) || series.Empty() || sample.time <= series.last_time) return -1;
  const double increase_s = sample.Get(metric) - series.last_value;
  return increase_s < 0 ? -1 : std::min(1.0, increase_s / ToSeconds(sample.time - series.last_time));
}

}  // namespace

void DeviceAccumulator::Add(const Sample& sample, DeviceDigest& digest, Step& step) {
  const std::uint32_t known = KnownFlags(sample.reasons_known);
  const std::uint32_t flags = ActiveFlags(sample.reasons) & known;
  AddShares(sample, digest, flags, known);
  constexpr MetricSet kGauges = Bit(Metric::kEnergyJ) - 1;
  lockstep_.Narrow(sample.present & kGauges, known, digest);
  lockstep_.Add(sample, flags, step);
  ForEachBit(known & ~lockstep_.Flags(), [&](std::size_t flag) {
    AddReading(FlagSeries(digest, flag), SeriesKind::kGauge, sample.time, flags >> flag & 1U, step);
  });
  ForEachBit(sample.present & kGauges & ~lockstep_.Gauges(), [&](std::size_t i) {
    AddReading(digest.metrics[i], SeriesKind::kGauge, sample.time, sample.values[i], step);
  });
  ForEachBit(sample.present & ~kGauges, [&](std::size_t i) {
    AddReading(digest.metrics[i], SeriesKind::kCounter, sample.time, sample.values[i], step);
  });

  ++digest.samples;
  ++open_.samples;
  if (sample.Has(Metric::kTempC)) {
    digest.temp_histogram.Add(sample.Get(Metric::kTempC));
    open_.temp_c.Add(sample.Get(Metric::kTempC));
    open_.max_temp_c = std::max(open_.max_temp_c, sample.Get(Metric::kTempC));
  }
  if (sample.Has(Metric::kPowerW)) {
    open_.power_w.Add(sample.Get(Metric::kPowerW));
    open_.max_power_w = std::max(open_.max_power_w, sample.Get(Metric::kPowerW));
  }
  if (sample.Has(Metric::kSmClockMhz)) {
    open_.sm_clock_mhz.Add(sample.Get(Metric::kSmClockMhz));
    open_.min_sm_clock_mhz = std::min(open_.min_sm_clock_mhz, sample.Get(Metric::kSmClockMhz));
  }
  if (sample.Has(Metric::kUtilPct)) open_.util_pct.Add(sample.Get(Metric::kUtilPct));
}

inline void DeviceAccumulator::AddShares(const Sample& sample, const DeviceDigest& digest, std::uint32_t flags,
                                         std::uint32_t known) {
  if (known == 0 && (sample.present & kTimeCounters) == 0) return;
  const bool has_counters = (sample.present & kTimeCounters) != 0;
  const auto counted = [&](Metric metric) { return has_counters ? CounterShare(sample, digest, metric) : -1; };
  // A counter sees what happens between samples, so it is preferred to the flag.
  const auto add = [&](Mean& mean, double counted_share, std::uint32_t flag) {
    if (counted_share >= 0) {
      mean.Add(counted_share);
    } else if ((known & flag) != 0) {
      mean.Add((flags & flag) != 0 ? 1 : 0);
    }
  };
  add(open_.thermal, std::max(counted(Metric::kSwThermalS), counted(Metric::kHwThermalS)), kThermalFlag);
  add(open_.power_cap, counted(Metric::kPowerCapS), reason::kPowerCap);
  // The brake's counter misses the other causes of hardware slowdown.
  add(open_.hardware, (flags & kHardwareFlag) != 0 ? 1 : counted(Metric::kPowerBrakeS), kHardwareFlag);
}

Bucket DeviceAccumulator::TakeBucket() {
  const OpenBucket open = std::exchange(open_, {});
  return {.samples = open.samples,
          .temp_c = open.temp_c.Get(),
          .power_w = open.power_w.Get(),
          .util_pct = open.util_pct.Get(),
          .sm_clock_mhz = open.sm_clock_mhz.Get(),
          .max_temp_c = Packed<100>(open.temp_c.count > 0 ? open.max_temp_c : -1),
          .max_power_w = Packed<2>(open.power_w.count > 0 ? open.max_power_w : -1),
          .min_sm_clock_mhz = Packed<1>(open.sm_clock_mhz.count > 0 ? open.min_sm_clock_mhz : -1),
          .thermal_share = Packed<60000>(open.thermal.Get()),
          .hardware_share = Packed<60000>(open.hardware.Get()),
          .power_cap_share = Packed<60000>(open.power_cap.Get())};
}

}  // namespace gputriage::telemetry
