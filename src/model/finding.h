#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/claim.h"
#include "model/symptoms.h"

namespace gputriage {

enum class Severity { kInfo, kWarning, kCritical };
enum class Basis { kMeasured, kExtrapolated, kUpperBound };  // surest first
enum class State { kActive, kResolved, kSilenced };
enum class Change { kNew, kContinuing, kReturned, kEnded };

enum class Kind {
  kThermalThrottle,
  kHardwareThrottle,
  kClockDeficit,
  kLowThermalMargin,
  kHotGpu,
  kThermalCreep,
  kHotNode,
  kHotRack,
  kSlowWorker,
  kSlowJob,
  kHungCollective,
  kGpuFault,
  kRepeatOffender,
  kMissingGpu,
  kFrozenSensor,
  kLogGap,
  kBurnFailed,
  kDriverNotAnswering,
  kLinkFault,
  kNetworkFault,
  kHostFault,
  kDriverFault,
  kDiagnosticFailed,
  kJobFailed,
  kHungJob,
  kIdleJob,
  kUnusedGpus,
  kStarvedJob,
  kForgottenDrain,
};

enum class Cause {
  kNone,
  kUnknown,
  kHeat,
  kPowerCap,
  kClock,
  kHardware,
  kHost,
  kWorkload,
  kNetwork,
  kSoftware,
  kProgram,
  kScheduler
};

// What shows that a problem is over.
enum class Resolution {
  kCameBack,
  kCardReplaced,
  kLimitRestored,
  kRanWell,
  kRestarted,
  kReadingMoved,
  kLogResumed,
  kJobEnded,
  kWorkResumed,
  kBackInService,
  kWentQuiet,
  kWithdrawn
};

// report/findings/remedies.cpp has the advice and the commands of each.
enum class Remedy {
  kStated,  // in the symptom
  kNothingNow,
  kWatchThrottling,
  kWatchHardwareFlag,
  kWatchMargin,
  kWatchExcess,
  kWatchFault,
  kLogLonger,
  kLogUnderLoad,
  kMendGpuCooling,
  kMendNodeCooling,
  kCheckGpuCooling,
  kCheckNodeCooling,
  kCheckHeatSink,
  kPlanCleaning,
  kCheckInlet,
  kCheckFans,
  kCheckRackCooling,
  kMendPower,
  kRaisePowerLimit,
  kResetClocks,
  kFindClockCause,
  kCheckSensor,
  kRestartCollector,
  kFindGpu,
  kPowerCycle,
  kReplaceGpu,
  kTestOrReplace,
  kTestBeforeLongJobs,
  kCheckThatItWorks,
  kInspectHardware,
  kRebootNode,
  kResetGpu,
  kResetToRemap,
  kDiagnoseLinks,
  kContactVendor,
  kAwaitReset,
  kLookUpCode,
  kRestartJob,
  kCheckLogger,
  kCheckSharedLogging,
  kCheckDriver,
  kCancelJob,
  kResumeNode,
  kAlignVersions,
  kLoadDriver,
  kRestartFabric,
  kReseatCard,
  kPlanReseating,
  kCompareWithPlatform,
  kDrainPeers,
  kMendNetwork,
  kCheckCable,
  kReplaceDimm,
  kReadEventLog,
  kReadStack,
  kLimitMemory,
  kMendStorage,
  kCheckStorage,
  kWatchCount,
  kLookUpLine,
  kLeaveToOwner,
  kFollowTest,
  kRepeatTest,
  kHalveTheTest,
  kExamineNode,
  kDrainAndExamine,
};

// A site's note that it knows of a problem.
struct Silence {
  std::string reason;
  std::optional<TimeNs> until;
  bool is_outgrown = false;  // the problem has grown worse since, so it is heard again
};

// One problem. It holds no sentence of ours: those are made from it last.
struct Finding {
  Kind kind = Kind::kGpuFault;
  Severity severity = Severity::kInfo;
  Cause cause = Cause::kNone;
  std::string stated_cause;  // a study's own, finer name, which is shown in its place
  std::string host;
  GpuIdentity gpu;
  std::string subject;  // tells apart findings of one family in one place, such as a sensor's name
  int namesakes = 0;    // graver findings that would have had its id
  std::vector<std::string> job_ids;
  std::optional<TimeNs> first_seen;
  std::optional<TimeNs> last_seen;
  bool is_timed = true;  // false: its log has no clock, and its durations count readings
  Symptom symptom;
  std::vector<Finding> parts;       // that were joined into it, the most telling first
  std::vector<Finding> coinciding;  // copies of what went wrong on its job's nodes at that time
  std::optional<Resolution> resolution;
  std::optional<Silence> silence;
  std::optional<Change> change;  // since the last run, where a history is kept
  Remedy remedy = Remedy::kStated;
  std::string node;  // the host as its scheduler knows it
  Scheduler scheduler = Scheduler::kSlurm;
  std::optional<std::string> owner;

  std::vector<Claim> claims;
  std::optional<double> gpu_hours_lost;
  std::optional<double> kwh_lost;
  std::optional<double> cost;           // in money
  double gpu_hours_outside_period = 0;  // the part of the loss that the ledger does not cover
  Basis basis = Basis::kMeasured;
  bool others_wait = false;        // the cost includes the other GPUs of its jobs
  std::optional<double> margin_c;  // of a hot GPU or node, to slowdown at its peak
  double gpus_at_stake = 0;        // the GPU-hours that each hour of waiting will cost

  bool IsSilenced() const { return silence && !silence->is_outgrown; }
  State Status() const { return resolution ? State::kResolved : IsSilenced() ? State::kSilenced : State::kActive; }
  // What --fail-on and the first actions go by.
  bool NeedsAction() const { return Status() == State::kActive && severity != Severity::kInfo; }
  std::optional<Interval> Seen() const;
  void SetSeen(const Interval& when);
  // A critical problem that is over is a warning, and needs nothing.
  void Resolve(Resolution how);
  // Takes over the other's claims and jobs, and keeps it as a part.
  void Absorb(Finding part);

  // The same for the same problem on a later run: its family, and its card or else its place.
  std::string Id() const;
};

// One command that gives every check what it needs, so that nobody has to come back twice. Drivers from 535 on still
// accept the older name of the reasons.
inline constexpr std::string_view kCollectCommand =
    "TZ=UTC nvidia-smi "
    "--query-gpu=timestamp,index,uuid,pci.bus_id,name,temperature.gpu,power.draw,enforced.power.limit,"
    "utilization.gpu,memory.used,clocks.sm,clocks_throttle_reasons.active --format=csv -l 5 > \"$(hostname).csv\"";

enum class CheckStatus { kPassed, kFound, kNotChecked };

// Something that was, or could not be, examined.
struct Check {
  std::string name;
  CheckStatus status = CheckStatus::kNotChecked;
  std::string detail;
  std::string collect;  // the command that would gather what is missing
};

std::string_view Name(Severity severity);
std::string_view Name(Basis basis);
std::string_view Name(State state);
std::string_view Name(Change change);
std::string_view Name(Kind kind);
std::string_view Name(Cause cause);
std::string_view Name(CheckStatus status);

// Those that need action first; then by severity, GPU-hours, energy and nearness to slowdown.
void RankFindings(std::vector<Finding>& findings);

// Sorts by `key`, highest first, working it out once for each.
template <typename Key>
void SortFindings(std::vector<Finding>& findings, Key key) {
  std::vector<std::pair<decltype(key(findings[0])), std::ptrdiff_t>> order;
  order.reserve(findings.size());
  for (const Finding& finding : findings) order.emplace_back(key(finding), -std::ssize(order));
  std::ranges::sort(order, std::greater());
  std::vector<Finding> sorted;
  sorted.reserve(findings.size());
  for (const auto& entry : order) sorted.push_back(std::move(findings[static_cast<std::size_t>(-entry.second)]));
  findings = std::move(sorted);
}

}  // namespace gputriage
