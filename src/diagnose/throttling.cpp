#include "diagnose/throttling.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "diagnose/wording.h"

namespace gputriage::diagnose {
namespace {

using telemetry::Bucket;
using telemetry::Throttle;
using telemetry::ThrottledTime;

constexpr double kLeastReadings = 3;
constexpr double kLeastS = 10;
constexpr double kWarningShare = 0.01;
constexpr double kLongS = 300;
constexpr double kCriticalShare = 0.25;

float ShareIn(const Bucket& bucket, Throttle why) {
  return (why == Throttle::kThermal ? bucket.thermal_share : bucket.hardware_share).Get();
}

Severity SeverityOf(const ThrottledTime& time, const telemetry::Series& flags) {
  const double duration_s = time.duration_s.value_or(flags.sum);
  const bool is_moment = duration_s < kLeastS || (!time.from_counter && flags.sum < kLeastReadings);
  if (is_moment || (time.share < kWarningShare && duration_s < kLongS)) return Severity::kInfo;
  return time.share >= kCriticalShare && duration_s >= kLongS ? Severity::kCritical : Severity::kWarning;
}

struct BusyClock {
  double sum = 0;
  double duration_s = 0;

  double Mean() const { return sum / duration_s; }
};

// Against its peers where they ran faster, else against its own clock when it was busy and not throttled.
void AddCost(Finding& finding, const GpuFacts& gpu, Throttle why) {
  const std::optional<double> limit_w = gpu[Metric::kPowerLimitW].Mean();
  BusyClock throttled;
  BusyClock free;
  for (std::size_t i = 0; i < gpu.Track().spans.size(); ++i) {
    const Bucket& bucket = gpu.device->buckets[i];
    if (std::isnan(bucket.sm_clock_mhz) || !IsBusy(bucket, limit_w)) continue;
    BusyClock& clock = ShareIn(bucket, why) > 0 ? throttled : free;
    clock.sum += bucket.sm_clock_mhz * WeightOf(gpu.Track().spans[i]);
    clock.duration_s += WeightOf(gpu.Track().spans[i]);
  }
  if (throttled.duration_s == 0) return;
  if (!gpu.clock.slow.Empty() && (!gpu.clock.across_fleet || free.duration_s == 0)) {
    finding.evidence.push_back(fmt::format("For {} its SM clock averaged {:.0f} MHz, against {:.0f} MHz on its peers.",
                                           HowLong(gpu.Track(), gpu.clock.slow.duration_s), gpu.clock.clock_mhz,
                                           gpu.clock.peer_clock_mhz));
    SetClockLoss(finding, gpu.Track(), gpu.clock.lost_s);
  } else if (free.duration_s > 0 && throttled.Mean() < free.Mean()) {
    finding.evidence.push_back(
        fmt::format("Under load its SM clock averaged {:.0f} MHz while throttled and {:.0f} MHz otherwise.",
                    throttled.Mean(), free.Mean()));
    SetClockLoss(finding, gpu.Track(), throttled.duration_s * (1 - throttled.Mean() / free.Mean()));
  }
}

}  // namespace

double ThrottledShare(const GpuFacts& gpu, Throttle why) {
  return ThrottledTimeOf(*gpu.device, gpu.Track().clock, why).value_or(ThrottledTime{}).share;
}

Verdict ExamineThrottling(const GpuFacts& gpu, Throttle why, std::string_view kind, std::string_view predicate) {
  const std::optional<ThrottledTime> time = ThrottledTimeOf(*gpu.device, gpu.Track().clock, why);
  if (!time) return {};
  const telemetry::Series& flags = why == Throttle::kThermal ? gpu.device->thermal : gpu.device->hardware;
  const bool examined = time->from_counter || static_cast<double>(flags.count) >= kLeastReadings;
  if (time->share <= 0) return {examined, std::nullopt};

  const Severity severity = SeverityOf(*time, flags);
  std::string extent = fmt::format("in {:.0f} of {} readings", flags.sum, flags.count);
  if (time->duration_s && (time->from_counter || severity != Severity::kInfo)) {
    extent = fmt::format("{} of the time ({})", Percent(time->share), FormatDuration(*time->duration_s));
  }
  Finding finding = FindingOn(gpu, kind, severity, fmt::format("{} {}", predicate, extent));
  finding.evidence.push_back(
      time->from_counter ? "The time comes from the driver's own counter."
                         : fmt::format("The driver gave the reason in {:.0f} of {} readings.", flags.sum, flags.count));
  SetSeenWhere(finding, gpu, [why](const Bucket& bucket) { return ShareIn(bucket, why) > 0; });
  if (severity != Severity::kInfo) AddCost(finding, gpu, why);
  return {examined, std::move(finding)};
}

}  // namespace gputriage::diagnose
