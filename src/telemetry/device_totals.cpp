#include "telemetry/device_totals.h"

#include <algorithm>
#include <array>
#include <bit>

namespace gputriage::telemetry {
namespace {

// A counter that is read for less of the time than this, beside the power readings, would understate the energy.
constexpr double kLeastCounterCoverage = 0.9;

using Time = std::optional<ThrottledTime>;

Time FromFlags(const Series& flags, Clock clock) {
  const std::optional<double> share = flags.Mean();
  if (!share) return std::nullopt;
  ThrottledTime time;
  time.share = *share;
  const IntervalTotals covered = flags.Covered();
  if (clock != Clock::kNone && covered.duration_s > 0) time.duration_s = covered.integral;
  return time;
}

Time FromCounter(const Series& counter, Clock clock) {
  const IntervalTotals covered = counter.Covered();
  if (clock == Clock::kNone || covered.duration_s <= 0) return std::nullopt;
  const double duration_s = std::min(covered.integral, covered.duration_s);
  return ThrottledTime{.share = duration_s / covered.duration_s, .duration_s = duration_s, .from_counter = true};
}

// Counters do not say how their times overlap, so the longest is all that is certain.
Time Longest(std::initializer_list<Time> times) {
  Time longest;
  for (const Time& time : times) {
    if (time && (!longest || time->share > longest->share)) longest = time;
  }
  return longest;
}

}  // namespace

std::string_view Name(EnergyMethod method) {
  constexpr auto kNames = std::to_array<std::string_view>({"counter", "trapezoid", "mixed", "stated"});
  return kNames.at(static_cast<std::size_t>(method));
}

std::string_view Name(Throttle throttle) {
  constexpr std::array<std::string_view, kThrottleCount> kNames = {
      "thermal", "hardware", "power_cap", "sw_thermal", "hw_thermal", "hw_slowdown", "power_brake"};
  return kNames.at(static_cast<std::size_t>(throttle));
}

std::optional<Energy> EnergyOf(const DeviceDigest& device, Clock clock) {
  if (clock == Clock::kNone) return std::nullopt;
  const Series& counter = device[Metric::kEnergyJ];
  const IntervalTotals counted = counter.Covered();
  const IntervalTotals integrated = device[Metric::kPowerW].Covered();
  // Some GPUs that lack the counter report a constant.
  if (counted.integral > 0 && counted.duration_s >= kLeastCounterCoverage * integrated.duration_s) {
    return Energy{.joules = counted.integral,
                  .method = EnergyMethod::kCounter,
                  .covered_s = counted.duration_s,
                  .in_gaps_j = counter.Gaps().integral,
                  .counter_resets = counter.resets};
  }
  if (integrated.duration_s <= 0) return std::nullopt;
  return Energy{.joules = integrated.integral, .covered_s = integrated.duration_s, .in_gaps_j = {}};
}

std::optional<ThrottledTime> ThrottledTimeOf(const DeviceDigest& device, Clock clock, Throttle why) {
  const auto counter = [&](Metric metric) { return FromCounter(device[metric], clock); };
  const auto flags = [&](std::uint16_t bit) {
    return FromFlags(device.reasons[static_cast<std::size_t>(std::countr_zero(bit))], clock);
  };
  const auto either = [&](Metric metric, std::uint16_t bit) {
    const Time counted = counter(metric);
    return counted ? counted : flags(bit);
  };
  switch (why) {
    case Throttle::kThermal:
      return Longest({counter(Metric::kSwThermalS), counter(Metric::kHwThermalS), FromFlags(device.thermal, clock)});
    case Throttle::kHardware:
      return Longest({counter(Metric::kPowerBrakeS), FromFlags(device.hardware, clock)});
    case Throttle::kPowerCap:
      return either(Metric::kPowerCapS, reason::kPowerCap);
    case Throttle::kSwThermal:
      return either(Metric::kSwThermalS, reason::kSwThermal);
    case Throttle::kHwThermal:
      return either(Metric::kHwThermalS, reason::kHwThermal);
    case Throttle::kHwSlowdown:
      return flags(reason::kHwSlowdown);
    case Throttle::kPowerBrake:
      return either(Metric::kPowerBrakeS, reason::kPowerBrake);
  }
  return std::nullopt;
}

}  // namespace gputriage::telemetry
