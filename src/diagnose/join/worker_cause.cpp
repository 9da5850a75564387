#include "diagnose/join/worker_cause.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "diagnose/fault_findings.h"
#include "diagnose/gpu_facts.h"
#include "stats/descriptive.h"
#include "telemetry/slowdown_point.h"

namespace gputriage::diagnose {
namespace {

// A trace covers seconds, and telemetry is sampled far less often.
constexpr TimeNs kAroundTraceNs = 900 * kNsPerSecond;
// A damaged link or a remapped memory stays slow after its last line in the log.
constexpr TimeNs kAfterFaultNs = kNsPerDay;
constexpr double kLeastDeficit = 0.05;
constexpr double kLockedWithin = 0.003;
constexpr double kLessPower = 0.95;

// A GPU's busy spans in a period.
struct Busy {
  std::vector<double> clocks_mhz;
  std::vector<double> powers_w;
  std::vector<double> temps_c;
};

Busy BusyIn(const telemetry::Track& track, const telemetry::DeviceDigest& gpu, std::optional<Period> period) {
  Busy busy;
  for (std::size_t i = 0; i < track.spans.size(); ++i) {
    const telemetry::Bucket& bucket = gpu.buckets[i];
    const bool inside =
        !period || (track.spans[i].last_time >= period->from && track.spans[i].first_time <= period->until);
    if (!inside || std::isnan(bucket.sm_clock_mhz) || !IsBusy(bucket, gpu[Metric::kPowerLimitW].Mean()))
      continue;
    busy.clocks_mhz.push_back(bucket.sm_clock_mhz);
    if (!std::isnan(bucket.power_w)) busy.powers_w.push_back(bucket.power_w);
    if (!std::isnan(bucket.temp_c)) busy.temps_c.push_back(bucket.temp_c);
  }
  return busy;
}

double Wobble(const std::vector<double>& values) {
  return (stats::Quantile(values, 0.75) - stats::Quantile(values, 0.25)) / stats::Median(values);
}

// A lock holds the clock still, and a cap the power.
std::string CauseOfLowClock(const telemetry::DeviceDigest& gpu, const Busy& busy, double peer_power_w) {
  const auto slowdown = telemetry::SlowdownPointOf(gpu);
  if (slowdown && stats::Median(busy.temps_c) >= slowdown->temp_c - telemetry::kThinMarginC) return "heat";
  const bool capped = stats::Median(busy.powers_w) < kLessPower * peer_power_w &&
                      Wobble(busy.clocks_mhz) > kLockedWithin && Wobble(busy.powers_w) < 2 * Wobble(busy.clocks_mhz);
  return capped ? "power_cap" : "clock";
}

bool Holds(const Seat& seat, const GpuIdentity& gpu) {
  return seat.gpus.empty() || (gpu.index && std::ranges::count(seat.gpus, *gpu.index) > 0);
}

// The seat's GPU with the lowest clock, if that is well below the other GPUs' of its node.
std::optional<WorkerCause> FromClocks(const Seat& seat, std::optional<Period> around,
                                      const telemetry::HostDigest& host) {
  const telemetry::Track& track = host.gpus;
  if (track.clock != telemetry::Clock::kUtc) around.reset();
  std::vector<double> clocks_mhz;
  std::vector<double> powers_w;
  const telemetry::DeviceDigest* slowest = nullptr;
  Busy slow;
  for (const telemetry::DeviceDigest& gpu : track.devices) {
    Busy busy = BusyIn(track, gpu, around);
    if (busy.clocks_mhz.size() < 3) continue;
    clocks_mhz.push_back(stats::Median(busy.clocks_mhz));
    if (!busy.powers_w.empty()) powers_w.push_back(stats::Median(busy.powers_w));
    if (!Holds(seat, gpu.identity) || (slowest != nullptr && clocks_mhz.back() >= stats::Median(slow.clocks_mhz)))
      continue;
    slowest = &gpu;
    slow = std::move(busy);
  }
  if (slowest == nullptr || !(stats::Median(slow.clocks_mhz) < (1 - kLeastDeficit) * stats::Median(clocks_mhz)))
    return std::nullopt;
  return WorkerCause{CauseOfLowClock(*slowest, slow, stats::Median(powers_w)), slowest->identity, std::nullopt,
                     fmt::format("{} {} ran at {:.0f} MHz, against {:.0f} MHz on the rest of its node.", host.host,
                                 slowest->identity.Label(), stats::Median(slow.clocks_mhz), stats::Median(clocks_mhz)),
                     around.has_value()};
}

// Lower is more direct. Heat that does not throttle slows nothing, so hot_gpu is absent.
std::optional<std::size_t> Directness(const Finding& finding) {
  constexpr std::array kKinds = {"thermal_throttle", "hardware_throttle", "clock_deficit", "repeat_offender",
                                 "gpu_fault"};
  const auto* kind = std::ranges::find(kKinds, finding.kind);
  const bool is_moment = finding.severity == Severity::kInfo && finding.kind.ends_with("throttle");
  return kind == kKinds.end() || is_moment ? std::nullopt : std::optional<std::size_t>(kind - kKinds.begin());
}

std::optional<std::size_t> ExplainingFinding(const Seat& seat, std::optional<Period> around,
                                             const std::vector<Finding>& findings) {
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < findings.size(); ++i) {
    const Finding& finding = findings[i];
    if (!Directness(finding) || !SameHost(finding.host, seat.host) || (finding.gpu.index && !Holds(seat, finding.gpu)))
      continue;
    const auto seen = PeriodOf(finding);
    if (seen && around &&
        (seen->from > around->until || seen->until + (IsFault(finding) ? kAfterFaultNs : 0) < around->from))
      continue;
    if (!best || Directness(finding) < Directness(findings[*best])) best = i;
  }
  return best;
}

bool HasLinkErrors(const Finding& finding, const Evidence& evidence) {
  return std::ranges::any_of(evidence.faults.faulty_devices, [&](const faults::FaultyDevice& faulty) {
    const LoggedDevice& device = evidence.records.log.devices[faulty.device];
    return SameHost(device.host, finding.host) && finding.gpu.SameGpu(device.identity) &&
           std::ranges::any_of(faulty.incidents, [&](std::size_t i) {
             return evidence.faults.incidents[i].cause.category == faults::Category::kInterconnect;
           });
  });
}

}  // namespace

std::optional<WorkerCause> FindFaultyLink(const std::vector<Seat>& suspects, std::optional<Period> traced,
                                          const std::vector<Finding>& findings, const Evidence& evidence) {
  std::optional<WorkerCause> cause;
  for (std::size_t i = 0; i < findings.size(); ++i) {
    const Finding& finding = findings[i];
    if (!IsFault(finding)) continue;
    const auto holds = [&](const Seat& seat) {
      return SameHost(seat.host, finding.host) && (!finding.gpu.index || Holds(seat, finding.gpu));
    };
    if (std::ranges::none_of(suspects, holds) || !HasLinkErrors(finding, evidence)) continue;
    const auto seen = PeriodOf(finding);
    if (seen && traced && (seen->from > traced->until + kAroundTraceNs || seen->until + kAfterFaultNs < traced->from))
      continue;
    if (cause) return std::nullopt;
    cause = WorkerCause{"hardware", finding.gpu, i, finding.message, false};
  }
  return cause;
}

std::optional<WorkerCause> FindWorkerCause(const Seat& seat, std::optional<Period> traced,
                                           const std::vector<Finding>& findings, const FleetIndex& fleet) {
  const auto around =
      traced ? std::optional(Period{traced->from - kAroundTraceNs, traced->until + kAroundTraceNs}) : std::nullopt;
  const telemetry::HostDigest* host = fleet.Host(seat.host);
  std::optional<WorkerCause> by_clocks = host != nullptr ? FromClocks(seat, around, *host) : std::nullopt;
  const std::optional<std::size_t> index = ExplainingFinding(seat, around, findings);
  if (!index || (by_clocks && IsFault(findings[*index]))) return by_clocks;

  const Finding& finding = findings[*index];
  WorkerCause cause{finding.cause, finding.gpu, index, finding.message, around && PeriodOf(finding)};
  if (finding.kind == "thermal_throttle") cause.cause = "heat";
  if (finding.kind == "hardware_throttle" || IsFault(finding)) cause.cause = "hardware";
  if (cause.cause == "unknown") cause.cause = by_clocks ? by_clocks->cause : "clock";
  // A fault at an address that no telemetry ties to an index may be another GPU's.
  if (IsFault(finding) && !finding.gpu.index) cause.lined_up = false;
  return cause;
}

}  // namespace gputriage::diagnose
