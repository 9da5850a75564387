#include "diagnose/join/worker_cause.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "stats/descriptive.h"
#include "telemetry/round_reader.h"
#include "telemetry/slowdown_point.h"

namespace gputriage::diagnose {
namespace {

// A trace covers seconds, and telemetry is sampled far less often.
constexpr TimeNs kAroundTraceNs = 900 * kNsPerSecond;
// A damaged link or a remapped memory stays slow after its last line in the log.
constexpr TimeNs kAfterFaultNs = kNsPerDay;
constexpr double kLeastWorkerDeficit = 0.05;
constexpr double kLockedWithin = 0.003;
constexpr double kLessPower = 0.95;

// A GPU's busy readings in a period, or an even sample of them.
struct Busy {
  std::vector<double> clocks_mhz;
  std::vector<double> powers_w;
  std::vector<double> temps_c;
};

std::vector<Busy> BusyIn(const telemetry::Track& track, std::optional<Interval> around) {
  constexpr std::uint64_t kMostRounds = 10000;
  const Interval when = around.value_or(track.Whole());
  const std::uint64_t stride = around ? 1 : 1 + track.rounds.count / kMostRounds;
  std::vector<Busy> gpus(track.devices.size());
  std::uint64_t rounds = 0;
  for (telemetry::RoundReader round(track, when.from); round.Next() && round.When().from <= when.until;) {
    if (round.When().from < when.from || rounds++ % stride != 0) continue;
    for (std::size_t i = 0; i < gpus.size(); ++i) {
      const telemetry::Reading& reading = round[i];
      if (!reading.is_fresh || std::isnan(reading[Metric::kSmClockMhz]) || !reading.IsBusy()) continue;
      gpus[i].clocks_mhz.push_back(reading[Metric::kSmClockMhz]);
      if (reading[Metric::kPowerW] >= 0) gpus[i].powers_w.push_back(reading[Metric::kPowerW]);
      if (!std::isnan(reading[Metric::kTempC])) gpus[i].temps_c.push_back(reading[Metric::kTempC]);
    }
  }
  return gpus;
}

double Wobble(const std::vector<double>& values) {
  return (stats::Quantile(values, 0.75) - stats::Quantile(values, 0.25)) / stats::Median(values);
}

// A lock holds the clock still, and a cap the power.
Cause CauseOfLowClock(const telemetry::DeviceDigest& gpu, const Busy& busy, double peer_power_w) {
  const auto slowdown = telemetry::SlowdownPointOf(gpu);
  if (slowdown && stats::Median(busy.temps_c) >= slowdown->temp_c - kThinMarginC) return Cause::kHeat;
  const bool capped = stats::Median(busy.powers_w) < kLessPower * peer_power_w &&
                      Wobble(busy.clocks_mhz) > kLockedWithin && Wobble(busy.powers_w) < 2 * Wobble(busy.clocks_mhz);
  return capped ? Cause::kPowerCap : Cause::kClock;
}

bool Holds(const WorkerSeat& seat, const GpuIdentity& gpu) {
  return seat.gpus.empty() || (gpu.index && std::ranges::count(seat.gpus, *gpu.index) > 0);
}

// The seat's GPU with the lowest clock, if that is well below the other GPUs' of its node.
std::optional<WorkerCause> FromClocks(const WorkerSeat& seat, std::optional<Interval> around,
                                      const telemetry::HostDigest& host) {
  const telemetry::Track& track = host.gpus;
  if (track.clock != telemetry::Clock::kUtc) around.reset();
  std::vector<double> clocks_mhz;
  std::vector<double> powers_w;
  const telemetry::DeviceDigest* slowest = nullptr;
  Busy slow;
  std::vector<Busy> all = BusyIn(track, around);
  for (std::size_t i = 0; i < all.size(); ++i) {
    const telemetry::DeviceDigest& gpu = track.devices[i];
    Busy& busy = all[i];
    if (busy.clocks_mhz.size() < 3) continue;
    clocks_mhz.push_back(stats::Median(busy.clocks_mhz));
    if (!busy.powers_w.empty()) powers_w.push_back(stats::Median(busy.powers_w));
    if (!Holds(seat, gpu.identity) || (slowest != nullptr && clocks_mhz.back() >= stats::Median(slow.clocks_mhz)))
      continue;
    slowest = &gpu;
    slow = std::move(busy);
  }
  if (slowest == nullptr || !(stats::Median(slow.clocks_mhz) < (1 - kLeastWorkerDeficit) * stats::Median(clocks_mhz)))
    return std::nullopt;
  return WorkerCause{CauseOfLowClock(*slowest, slow, stats::Median(powers_w)), slowest->identity, std::nullopt,
                     WorkerClock{stats::Median(slow.clocks_mhz), stats::Median(clocks_mhz)}, around.has_value()};
}

// Lower is more direct. Heat that does not throttle slows nothing, so hot_gpu is absent.
std::optional<std::size_t> Directness(const Finding& finding) {
  constexpr std::array kKinds = {Kind::kThermalThrottle, Kind::kHardwareThrottle, Kind::kClockDeficit,
                                 Kind::kRepeatOffender, Kind::kGpuFault};
  const auto* kind = std::ranges::find(kKinds, finding.kind);
  const bool is_moment = finding.severity == Severity::kInfo && finding.kind <= Kind::kHardwareThrottle;
  return kind == kKinds.end() || is_moment ? std::nullopt : std::optional<std::size_t>(kind - kKinds.begin());
}

std::optional<std::size_t> ExplainingFinding(const WorkerSeat& seat, std::optional<Interval> around,
                                             const std::vector<Finding>& findings) {
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < findings.size(); ++i) {
    const Finding& finding = findings[i];
    if (!Directness(finding) || !SameHost(finding.host, seat.host) || (finding.gpu.index && !Holds(seat, finding.gpu)))
      continue;
    const auto seen = finding.Seen();
    if (seen && around &&
        (seen->from > around->until || seen->until + (IsLoggedFault(finding) ? kAfterFaultNs : 0) < around->from))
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

std::optional<WorkerSeat> FindSeat(const stragglers::JobAnalysis& traced, int rank, const Allocation* run,
                                   const JobTable& table) {
  const auto worker = std::ranges::find(traced.workers, rank, &stragglers::Worker::rank);
  WorkerSeat seat;
  std::optional<int> first;
  if (worker != traced.workers.end() && !worker->host.empty()) {
    seat.host = worker->host;
    first = worker->gpu.index;
  } else if (run != nullptr && !run->nodes.empty() && traced.gpu_count > rank &&
             traced.gpu_count % run->nodes.size() == 0) {
    const int per_node = traced.gpu_count / static_cast<int>(run->nodes.size());
    seat.host = table.hosts[run->nodes[rank / per_node]];
    first = rank % per_node;
    seat.by_node_list = true;
  } else {
    return std::nullopt;
  }
  if (first) {
    // A tensor-parallel group takes neighbouring GPUs.
    seat.gpus.resize(std::max(1, traced.gpus_per_worker));
    std::iota(seat.gpus.begin(), seat.gpus.end(), *first - *first % static_cast<int>(seat.gpus.size()));
  }
  return seat;
}

std::optional<WorkerCause> FindFaultyLink(const std::vector<WorkerSeat>& suspects, std::optional<Interval> traced,
                                          const std::vector<Finding>& findings, const Evidence& evidence) {
  std::optional<WorkerCause> cause;
  for (std::size_t i = 0; i < findings.size(); ++i) {
    const Finding& finding = findings[i];
    if (!IsLoggedFault(finding)) continue;
    const auto holds = [&](const WorkerSeat& seat) {
      return SameHost(seat.host, finding.host) && (!finding.gpu.index || Holds(seat, finding.gpu));
    };
    if (std::ranges::none_of(suspects, holds) || !HasLinkErrors(finding, evidence)) continue;
    const auto seen = finding.Seen();
    if (seen && traced && (seen->from > traced->until + kAroundTraceNs || seen->until + kAfterFaultNs < traced->from))
      continue;
    if (cause) return std::nullopt;
    cause = WorkerCause{Cause::kHardware, finding.gpu, i};
  }
  return cause;
}

std::optional<WorkerCause> FindWorkerCause(const WorkerSeat& seat, std::optional<Interval> traced,
                                           const std::vector<Finding>& findings, const ledger::Cluster& cluster) {
  const auto around =
      traced ? std::optional(Interval{traced->from - kAroundTraceNs, traced->until + kAroundTraceNs}) : std::nullopt;
  const ledger::Machine* machine = cluster.Named(seat.host);
  const telemetry::HostDigest* host = machine != nullptr ? machine->digest : nullptr;
  std::optional<WorkerCause> by_clocks = host != nullptr ? FromClocks(seat, around, *host) : std::nullopt;
  const std::optional<std::size_t> index = ExplainingFinding(seat, around, findings);
  if (!index || (by_clocks && IsLoggedFault(findings[*index]))) return by_clocks;

  const Finding& finding = findings[*index];
  WorkerCause cause{IsLoggedFault(finding) ? Cause::kHardware : finding.cause, finding.gpu, index, std::nullopt,
                    around && finding.Seen()};
  if (cause.cause == Cause::kUnknown) cause.cause = by_clocks ? by_clocks->cause : Cause::kClock;
  // A fault at an address that no telemetry ties to an index may be another GPU's.
  if (IsLoggedFault(finding) && !finding.gpu.index) cause.lined_up = false;
  return cause;
}

}  // namespace gputriage::diagnose
