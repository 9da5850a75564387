#include <algorithm>
#include <optional>

#include "diagnose/faults/fault_case.h"
#include "model/signatures.h"
#include "model/thresholds.h"

namespace gputriage::diagnose {
namespace {

using faults::Action;

constexpr std::size_t kFailuresThatRecur = 3;
// A reset leaves no line in the log, so someone has probably dealt with a GPU whose node has gone on for this long.
constexpr double kCurrentS = 3 * kSecondsPerDay;
constexpr unsigned kRemapFailedXid = 64;
constexpr unsigned kRemapPendingXid = 63;

Remedy RemedyOf(const faults::Incident& incident) {
  constexpr int kDrainPeersDemand = 3;
  const Signature* signature = SignatureOf(incident.cause.code.number);
  if (signature != nullptr && incident.cause.action == incident.action) return signature->remedy;
  if (incident.demand == kDrainPeersDemand && incident.action == Action::kDependsOnDetails) return Remedy::kDrainPeers;
  switch (incident.action) {
    case Action::kInspectHardware:
      return Remedy::kInspectHardware;
    case Action::kRebootNode:
      return Remedy::kRebootNode;
    case Action::kResetGpu:
      return Remedy::kResetGpu;
    case Action::kDependsOnDetails:
      return incident.cause.category == faults::Category::kMemory ? Remedy::kResetToRemap : Remedy::kDiagnoseLinks;
    case Action::kContactVendor:
      return Remedy::kContactVendor;
    case Action::kNone:
      return incident.Has(kRemapPendingXid) ? Remedy::kAwaitReset : Remedy::kWatchFault;
    case Action::kUnstated:
      return Remedy::kLookUpCode;
    default:
      return Remedy::kRestartJob;
  }
}

bool OutlastsRestart(const faults::Incident& incident) {
  return std::ranges::any_of(incident.chain, [](const faults::Code& code) {
    const Signature* signature = SignatureOf(code.number);
    return signature != nullptr && signature->gravity == Gravity::kLasting;
  });
}

// Of a part that is no GPU or switch, whose work no telemetry shows.
std::optional<Resolution> HostResolutionOf(const FaultCase& fault) {
  constexpr double kLongQuietS = 14 * kSecondsPerDay;
  if (fault.worst->restarted_since && !OutlastsRestart(*fault.worst)) return Resolution::kRestarted;
  const bool is_quiet = fault.logged_s > (fault.worst->Blocks() ? kLongQuietS : kCurrentS);
  return is_quiet ? std::optional(Resolution::kWentQuiet) : std::nullopt;
}

struct Recurrence {
  bool keeps_failing = false;
  double longest_lull_s = 0;
};

Recurrence RecurrenceOf(const faults::FaultStudy& study, const FaultCase& fault) {
  Recurrence recurrence;
  std::size_t failures = 0;
  std::optional<TimeNs> previous;
  for (const std::size_t i : fault.faulty->incidents) {
    const faults::Incident& incident = study.incidents[i];
    failures += incident.origin == faults::Origin::kHardware && incident.action > Action::kRestartApp ? 1 : 0;
    if (incident.cause.clock != LogClock::kUtc) continue;
    recurrence.longest_lull_s =
        std::max(recurrence.longest_lull_s, ToSeconds(incident.first - previous.value_or(incident.first)));
    previous = incident.last;
  }
  recurrence.keeps_failing = fault.faulty->is_repeat_offender || failures >= kFailuresThatRecur;
  return recurrence;
}

std::optional<Resolution> ResolutionOf(const FaultCase& fault, const Recurrence& recurrence) {
  if (fault.is_replaced) return Resolution::kCardReplaced;
  if (fault.is_gone || fault.worst->Has(kRemapFailedXid)) return std::nullopt;
  if (fault.worst->demand == 0 && !recurrence.keeps_failing) return Resolution::kWithdrawn;
  if (fault.worst->origin == faults::Origin::kHost) return HostResolutionOf(fault);
  if (OutlastsRestart(*fault.worst)) return std::nullopt;
  if (recurrence.keeps_failing) {
    const bool has_lasted = fault.worked_s >= std::max(7 * kSecondsPerDay, 3 * recurrence.longest_lull_s);
    return has_lasted ? std::optional(Resolution::kRanWell) : std::nullopt;
  }
  if (fault.came_back) return Resolution::kCameBack;
  if (fault.worst->restarted_since && !fault.host_lacks_a_gpu) return Resolution::kRestarted;
  // A GPU that is off the bus cannot work at all, and one whose job only needed a restart needs nothing.
  const bool work_is_proof = fault.worst->Has(kOffTheBusXid) || fault.worst->action <= Action::kRestartApp;
  return fault.worked_s >= (work_is_proof ? kSecondsPerHour : kSecondsPerDay) ? std::optional(Resolution::kRanWell)
                                                                              : std::nullopt;
}

}  // namespace

void JudgeFault(const faults::FaultStudy& study, FaultCase& fault) {
  Finding& finding = fault.finding;
  const faults::Incident& worst = *fault.worst;
  const Recurrence recurrence = RecurrenceOf(study, fault);
  const bool is_current = !worst.restarted_since && !fault.came_back && fault.logged_s <= kCurrentS;
  const bool is_grave =
      fault.is_gone || worst.Has(kRemapFailedXid) || (is_current && worst.action >= Action::kDependsOnDetails);
  const bool matters = worst.action != Action::kNone || fault.faulty->is_repeat_offender;
  finding.severity = is_grave ? Severity::kCritical : matters ? Severity::kWarning : Severity::kInfo;
  finding.remedy = RemedyOf(worst);
  if (!is_current && worst.action > Action::kRestartApp && worst.origin != faults::Origin::kHost &&
      !OutlastsRestart(worst))
    finding.remedy = fault.host_lacks_a_gpu     ? Remedy::kFindGpu
                     : recurrence.keeps_failing ? Remedy::kTestBeforeLongJobs
                                                : Remedy::kCheckThatItWorks;
  if (fault.is_gone) finding.remedy = Remedy::kPowerCycle;
  if (fault.faulty->is_repeat_offender) finding.remedy = Remedy::kTestOrReplace;
  if (worst.Has(kRemapFailedXid)) finding.remedy = Remedy::kReplaceGpu;
  if (is_grave || recurrence.keeps_failing) finding.gpus_at_stake = std::max(1.0, finding.gpus_at_stake);
  if (const auto resolution = ResolutionOf(fault, recurrence)) finding.Resolve(*resolution);
}

}  // namespace gputriage::diagnose
