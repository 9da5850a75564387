#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "diagnose/gpus/gpu_rule.h"
#include "telemetry/slowdown_point.h"

namespace gputriage::diagnose {
namespace {

using ledger::Hindrance;
using ledger::Slowdown;

constexpr double kGlaringDeficit = 0.25;  // worth a hint even in a single scrape
constexpr double kBeyondAnyJob = 0.3;     // unless it draws as much as its peers, a heavier job loses less of its clock
constexpr double kLastingDeficitShare = 0.2;
constexpr double kLastingDeficitS = 1500;  // so that half an hour counts, however it falls between readings
constexpr double kProofOfClockS = 6 * kSecondsPerHour;

struct Explanation {
  Cause cause;
  Remedy remedy;
};

// In the order of Hindrance.
constexpr std::array<Explanation, ledger::kHindranceCount> kExplanations = {
    {{Cause::kHeat, Remedy::kMendGpuCooling},
     {Cause::kHardware, Remedy::kMendPower},
     {Cause::kClock, Remedy::kResetClocks},
     {Cause::kPowerCap, Remedy::kRaisePowerLimit},
     {Cause::kHeat, Remedy::kMendGpuCooling},
     {Cause::kUnknown, Remedy::kFindClockCause},
     {Cause::kUnknown, Remedy::kLogLonger}}};

// Long enough, or often enough, not to be a change of phase or of job. The time of the others counts as running well.
std::vector<Slowdown> LastingOf(const GpuFacts& gpu, Hindrance why) {
  double slow_s = 0;
  std::uint64_t readings = 0;
  for (const Slowdown& slow : gpu.slowdowns) {
    slow_s += slow.Why() == why ? slow.duration_s : 0;
    readings += slow.Why() == why ? slow.readings : 0;
  }
  const bool is_often = slow_s >= kLeastJudgedS && readings >= kLeastJudgedReadings &&
                        slow_s >= kLastingDeficitShare * gpu.survey.load.duration_s;
  const auto is_long = [&](const Slowdown& slow) {
    return slow.Why() == why && slow.duration_s >= kLastingDeficitS && slow.readings >= 3;
  };
  // Where the cause is plain, its short episodes count with its long ones.
  const bool all_count = is_often || (why < Hindrance::kUnknown && std::ranges::any_of(gpu.slowdowns, is_long));
  std::vector<Slowdown> lasting;
  for (const Slowdown& slow : gpu.slowdowns) {
    if (is_long(slow) || (all_count && slow.Why() == why)) {
      lasting.push_back(slow);
    } else if (!lasting.empty()) {
      lasting.back().well_after_s += slow.well_after_s;
    }
  }
  return lasting;
}

void JudgePowerLimit(const GpuFacts& gpu, const Slowdown& latest, Finding& finding) {
  const telemetry::Series& limit = gpu[Metric::kPowerLimitW];
  // A limit that never changed, or that most hosts share, was probably chosen.
  if (limit.Empty() || !ledger::IsLowered(limit.min, limit.max) || gpu.norm.IsCommonLimit(latest.limit_w))
    finding.severity = Severity::kInfo;
  if (!limit.Empty() && !ledger::IsLowered(limit.last_value, latest.usual_limit_w))
    finding.Resolve(Resolution::kLimitRestored);
}

Finding DeficitFinding(const GpuFacts& gpu, const std::vector<Slowdown>& slowdowns, Hindrance why, bool is_lasting) {
  Finding finding = FindingOn(*gpu.machine.digest, gpu.Device().identity, Kind::kClockDeficit, Severity::kWarning,
                              SumOf(slowdowns).when);
  finding.cause = kExplanations.at(static_cast<std::size_t>(why)).cause;
  finding.remedy = kExplanations.at(static_cast<std::size_t>(why)).remedy;
  ClockDeficit deficit = ClaimSlowdowns(gpu, slowdowns, finding);
  deficit.is_lasting = is_lasting;
  const bool is_beyond_any_job = deficit.clock_mhz <= (1 - kBeyondAnyJob) * deficit.peer_clock_mhz &&
                                 deficit.power_w < ledger::kEqualPower * deficit.peer_power_w;
  deficit.is_doubtful =
      (why == Hindrance::kPerhapsTheCap && !is_beyond_any_job) ||
      (why == Hindrance::kUnknown && deficit.peers != ClockDeficit::Peers::kNode && finding.gpu.model.empty());
  finding.symptom = deficit;
  if (why == Hindrance::kPerhapsTheCap) finding.remedy = Remedy::kFindClockCause;
  if (!is_lasting || deficit.is_doubtful) {
    finding.severity = Severity::kInfo;
    finding.remedy = Remedy::kLogLonger;
    finding.claims.clear();
  }
  if (deficit.is_doubtful) finding.gpus_at_stake = 0;
  if (why == Hindrance::kPowerLimit) JudgePowerLimit(gpu, slowdowns.back(), finding);
  const bool is_by_limit = why == Hindrance::kPowerLimit && !gpu[Metric::kPowerLimitW].Empty();
  if (!is_by_limit && HasRunWell(slowdowns, finding.cause == Cause::kHeat ? kProofOfCoolingS : kProofOfClockS))
    finding.Resolve(Resolution::kRanWell);
  return finding;
}

}  // namespace

ClockDeficit ClaimSlowdowns(const GpuFacts& gpu, std::span<const Slowdown> slowdowns, Finding& finding) {
  ClockDeficit deficit{
      .episodes = slowdowns.size(), .slowdown = gpu.survey.slowdown, .has_reasons = !gpu.Device().thermal.Empty()};
  double weight_s = 0;
  double on_node_s = 0;
  double well_s = 0;
  for (const Slowdown& slow : slowdowns) weight_s += slow.weight_s;
  for (const Slowdown& slow : slowdowns) {
    on_node_s += slow.on_node_s;
    well_s += slow.well_after_s;
    deficit.duration_s += slow.duration_s;
    deficit.clock_mhz += slow.own_sum.clock_mhz / weight_s;
    deficit.power_w += slow.own_sum.power_w / weight_s;
    deficit.peer_clock_mhz += slow.peer_sum.clock_mhz / weight_s;
    deficit.peer_power_w += slow.peer_sum.power_w / weight_s;
    deficit.peak_c = std::max(deficit.peak_c, IfKnown(slow.peak_c));
    if (slow.peak_memory_c >= telemetry::HotMemoryC(gpu.Device()))
      deficit.hot_memory_c = std::max(deficit.hot_memory_c, IfKnown(slow.peak_memory_c));
    for (const Slowdown::Piece& piece : slow.pieces) {
      if (piece.lost_s > 0 && finding.is_timed) {
        finding.claims.push_back({LedgerLine::kSlowed, piece.when, piece.lost_s / piece.at_work_s, gpu.machine_number,
                                  gpu.machine.slots.of_device[gpu.device_number]});
      }
    }
  }
  using enum ClockDeficit::Peers;
  deficit.peers = 2 * on_node_s >= weight_s                                           ? kNode
                  : gpu.norm.HasSeveralHosts() && finding.kind == Kind::kClockDeficit ? kFleet
                                                                                      : kItself;
  if (const Slowdown& latest = slowdowns.back(); ledger::IsLowered(latest.limit_w, latest.usual_limit_w)) {
    deficit.limit_w = latest.limit_w;
    deficit.peer_limit_w = latest.usual_limit_w;
  }
  finding.basis = Basis::kExtrapolated;
  // One that comes and goes is expected to go on doing so.
  const bool is_slow_now = slowdowns.back().well_after_s < kLastingDeficitS;
  finding.gpus_at_stake =
      (1 - deficit.clock_mhz / deficit.peer_clock_mhz) * (is_slow_now ? 1 : weight_s / (weight_s + well_s));
  return deficit;
}

Examination ExamineClock(GpuFacts& gpu) {
  const ledger::Load& load = gpu.survey.load;
  const bool is_long = load.duration_s >= kLeastJudgedS && load.readings >= kLeastJudgedReadings;
  const bool had_peers = gpu.norm.LoadedGpus() > (load.usual_clock_mhz > 0 ? 1U : 0U) &&
                         gpu.without_peers_s < kLastingDeficitShare * load.duration_s;
  Examination examination{.examined = is_long && had_peers, .only_within_node = !gpu.norm.HasSeveralHosts()};
  if (gpu.slowdowns.empty()) return examination;
  for (std::size_t why = 0; why < ledger::kHindranceCount; ++why) {
    if (const std::vector<Slowdown> lasting = LastingOf(gpu, static_cast<Hindrance>(why)); !lasting.empty())
      examination.findings.push_back(DeficitFinding(gpu, lasting, static_cast<Hindrance>(why), true));
  }
  // A warning needed its peers, while a doubtful hint leaves the question open.
  const auto is_doubtful = [](const Finding& finding) { return std::get<ClockDeficit>(finding.symptom).is_doubtful; };
  if (!examination.findings.empty()) examination.examined = !std::ranges::all_of(examination.findings, is_doubtful);
  const Slowdown& first = gpu.slowdowns.front();
  if (!is_long && examination.findings.empty() && first.readings >= load.readings &&
      first.own_sum.clock_mhz <= (1 - kGlaringDeficit) * first.peer_sum.clock_mhz)
    examination.findings.push_back(DeficitFinding(gpu, gpu.slowdowns, first.Why(), false));
  return examination;
}

}  // namespace gputriage::diagnose
