#include <algorithm>
#include <cstdint>
#include <utility>

#include "diagnose/gpus/gpu_rule.h"
#include "telemetry/device_totals.h"

namespace gputriage::diagnose {
namespace {

using telemetry::Throttle;

constexpr std::uint64_t kLeastFlags = 3;
constexpr double kLeastThrottledS = 10;
constexpr double kLongThrottledS = 300;
constexpr double kCriticalS = 900;
constexpr double kThrottledWarningShare = 0.01;
constexpr double kCriticalShare = 0.25;

// One long episode counts the same in a log of any length.
Severity SeverityOf(const Throttling& throttling, double longest_s) {
  const bool is_moment = throttling.duration_s < kLeastThrottledS ||
                         (!throttling.from_counter && throttling.flagged_readings < kLeastFlags);
  if (is_moment || (throttling.share < kThrottledWarningShare && longest_s < kLongThrottledS)) return Severity::kInfo;
  const bool is_grave =
      longest_s >= kCriticalS || (throttling.share >= kCriticalShare && throttling.duration_s >= kLongThrottledS);
  return is_grave ? Severity::kCritical : Severity::kWarning;
}

// A snapshot cannot show how long a flag stays on, but a passing flag does not halve the clock.
bool ShowsLastingState(const GpuFacts& gpu, const Throttling& throttling, bool by_heat) {
  const bool is_held_down =
      gpu[Metric::kSmClockMhz].max <= 0.6 * gpu[Metric::kMaxSmClockMhz].max && !gpu[Metric::kSmClockMhz].Empty();
  // An idle GPU has a low clock anyway. The brake is a signal from outside, which no change of clock raises.
  const bool has_witness = gpu[Metric::kUtilPct].max >= kBusyUtilPct || (!by_heat && throttling.by_hardware_share > 0);
  return throttling.flagged_readings == throttling.readings && throttling.readings > 0 && is_held_down && has_witness;
}

Examination ExamineThrottling(GpuFacts& gpu, Kind kind) {
  constexpr double kCoolC = 60;
  const bool by_heat = kind == Kind::kThermalThrottle;
  const ledger::Flagging& flagging = by_heat ? gpu.survey.thermal : gpu.survey.hardware;
  const auto total_of = [&](Throttle why) {
    return ThrottledTimeOf(gpu.Device(), gpu.machine.Track().clock, why).value_or(telemetry::ThrottledTime());
  };
  const bool from_counter = total_of(by_heat ? Throttle::kThermal : Throttle::kHardware).from_counter;
  Examination examination{from_counter || flagging.readings >= kLeastFlags};
  if (flagging.episodes.empty()) return examination;

  const ledger::Episode sum = SumOf(flagging.episodes);
  Throttling throttling{.duration_s = sum.duration_s,
                        .share = flagging.known_s > 0 ? sum.duration_s / flagging.known_s : 1,
                        .episodes = flagging.episodes.size(),
                        .flagged_readings = sum.readings,
                        .readings = flagging.readings,
                        .from_counter = from_counter,
                        .peak_c = IfKnown(sum.peak_c),
                        .peak_memory_c = IfKnown(sum.peak_memory_c),
                        .by_hardware_share = total_of(by_heat ? Throttle::kHwThermal : Throttle::kPowerBrake).share,
                        // Some drivers raise the flag on a GPU that is doing nothing.
                        .was_cool_and_idle = by_heat && sum.peak_c < kCoolC && sum.peak_util_pct < kBusyUtilPct};
  Severity severity =
      throttling.was_cool_and_idle ? Severity::kInfo : SeverityOf(throttling, LongestS(flagging.episodes));
  if (severity == Severity::kInfo && !throttling.was_cool_and_idle && ShowsLastingState(gpu, throttling, by_heat)) {
    severity = Severity::kWarning;
    examination.examined = true;
  }
  Finding finding = FindingOn(*gpu.machine.digest, gpu.Device().identity, kind, severity, sum.when);
  finding.cause = throttling.was_cool_and_idle ? Cause::kUnknown : by_heat ? Cause::kHeat : Cause::kHardware;
  finding.remedy = by_heat ? Remedy::kWatchThrottling : Remedy::kWatchHardwareFlag;
  if (severity != Severity::kInfo) {
    finding.remedy = by_heat ? Remedy::kMendGpuCooling : Remedy::kMendPower;
    const auto own =
        std::stable_partition(gpu.slowdowns.begin(), gpu.slowdowns.end(), [&](const ledger::Slowdown& slow) {
          return slow.Why() != (by_heat ? ledger::Hindrance::kThermalFlag : ledger::Hindrance::kHardwareFlag);
        });
    if (own != gpu.slowdowns.end()) throttling.clock = ClaimSlowdowns(gpu, {own, gpu.slowdowns.end()}, finding);
    gpu.slowdowns.erase(own, gpu.slowdowns.end());
  }
  finding.symptom = throttling;
  if (HasRunWell(flagging.episodes, kProofOfCoolingS)) finding.Resolve(Resolution::kRanWell);
  examination.findings.push_back(std::move(finding));
  return examination;
}

}  // namespace

Examination ExamineThermalThrottle(GpuFacts& gpu) { return ExamineThrottling(gpu, Kind::kThermalThrottle); }
Examination ExamineHardwareThrottle(GpuFacts& gpu) { return ExamineThrottling(gpu, Kind::kHardwareThrottle); }

}  // namespace gputriage::diagnose
