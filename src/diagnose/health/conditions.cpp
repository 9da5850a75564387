#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/parallel.h"
#include "base/text.h"
#include "diagnose/coverage.h"
#include "diagnose/health/health.h"
#include "diagnose/health/silent_drivers.h"

namespace gputriage::diagnose {
namespace {

constexpr std::string_view kCollectHealth = "nvidia-smi -q > \"$(hostname).txt\"";

struct AilmentTraits {
  Kind kind;
  Cause cause;
  Severity severity;
  Remedy remedy;
};

AilmentTraits TraitsOf(Ailment ailment) {
  using enum Ailment;
  using enum Severity;
  constexpr auto kGpu = [](Severity severity, Remedy remedy) {
    return AilmentTraits{Kind::kGpuFault, Cause::kHardware, severity, remedy};
  };
  constexpr auto kLink = [](Severity severity, Remedy remedy) {
    return AilmentTraits{Kind::kLinkFault, Cause::kHardware, severity, remedy};
  };
  constexpr auto kNetwork = [](Severity severity, Remedy remedy) {
    return AilmentTraits{Kind::kNetworkFault, Cause::kNetwork, severity, remedy};
  };
  // clang-format off
  switch (ailment) {
    case kRemapFailed: return kGpu(kCritical, Remedy::kReplaceGpu);
    case kBeyondRepair: case kMuchRetired: return kGpu(kCritical, Remedy::kTestOrReplace);
    case kRepairPending: case kUncorrectedErrors: return kGpu(kWarning, Remedy::kResetToRemap);
    case kNewUncorrectedErrors: return kGpu(kCritical, Remedy::kResetToRemap);
    case kCorrectedStorm: return kGpu(kWarning, Remedy::kTestOrReplace);
    case kResetDemanded: return kGpu(kCritical, Remedy::kResetGpu);
    case kRebootDemanded: case kErrorState: case kNoDevices: return kGpu(kCritical, Remedy::kRebootNode);
    case kStandingXid: return kGpu(kWarning, Remedy::kCheckThatItWorks);
    case kSlowedByMemory: return {Kind::kThermalThrottle, Cause::kHeat, kWarning, Remedy::kMendGpuCooling};
    case kHotMemory: return {Kind::kLowThermalMargin, Cause::kHeat, kWarning, Remedy::kCheckGpuCooling};
    case kPcieReplays: case kSlowLink: case kNarrowLink: return kLink(kWarning, Remedy::kPlanReseating);
    case kLinkBelowItsBest: return kLink(kInfo, Remedy::kCompareWithPlatform);
    case kNvlinkErrors: case kNvlinkDown: return kLink(kWarning, Remedy::kDiagnoseLinks);
    case kOldNvlinkErrors: return kLink(kInfo, Remedy::kWatchCount);
    case kVersionMismatch: return {Kind::kDriverFault, Cause::kSoftware, kCritical, Remedy::kAlignVersions};
    case kDriverNotLoaded: return {Kind::kDriverFault, Cause::kSoftware, kCritical, Remedy::kLoadDriver};
    case kTestFailed: return {Kind::kDiagnosticFailed, Cause::kHardware, kCritical, Remedy::kFollowTest};
    case kTestWarned: return {Kind::kDiagnosticFailed, Cause::kHardware, kWarning, Remedy::kRepeatTest};
    case kTestWantsSetting: return {Kind::kDiagnosticFailed, Cause::kSoftware, kInfo, Remedy::kRepeatTest};
    case kTestDidNotRun: return {Kind::kDiagnosticFailed, Cause::kUnknown, kWarning, Remedy::kRepeatTest};
    case kWrongValues: return {Kind::kDiagnosticFailed, Cause::kUnknown, kCritical, Remedy::kHalveTheTest};
    case kBandwidthCollapse: case kLowBandwidth: case kBandwidthBelowOthers: return kNetwork(kWarning, Remedy::kHalveTheTest);
    case kPortDown: case kPortSlow: case kPortFlaps: case kPortErrors: return kNetwork(kWarning, Remedy::kCheckCable);
    case kPortUnused: return kNetwork(kInfo, Remedy::kCompareWithPlatform);
    case kDimmErrors: return {Kind::kHostFault, Cause::kHost, kCritical, Remedy::kReplaceDimm};
    case kOutOfService: case kNodeNotReady: return {Kind::kHostFault, Cause::kUnknown, kWarning, Remedy::kExamineNode};
    case kPlannedOutOfService: return {Kind::kHostFault, Cause::kScheduler, kInfo, Remedy::kNothingNow};
    case kGpusWithheld: return {Kind::kMissingGpu, Cause::kUnknown, kWarning, Remedy::kExamineNode};
    case kProgramErrors: return {Kind::kJobFailed, Cause::kProgram, kInfo, Remedy::kLeaveToOwner};
    case kRemarks: return {Kind::kHostFault, Cause::kUnknown, kInfo, Remedy::kWatchCount};
    case kRemarkStorm: return {Kind::kHostFault, Cause::kUnknown, kWarning, Remedy::kReadEventLog};
  }
  // clang-format on
  return {};
}

Finding FindingOf(const Judged& judged, const ledger::Cluster& cluster) {
  const Condition& condition = judged.condition;
  AilmentTraits traits = TraitsOf(condition.ailment);
  if (judged.is_of_network) traits = {Kind::kNetworkFault, Cause::kNetwork, traits.severity, Remedy::kCheckCable};
  const ledger::Machine* machine = cluster.Named(condition.host);
  const bool is_on_node = condition.gpu.pci.empty() && condition.gpu.uuid.empty() && !condition.gpu.index;
  const bool is_dated_by_part =
      condition.ailment == Ailment::kOutOfService || condition.ailment == Ailment::kPlannedOutOfService;
  Finding finding{.kind = traits.kind,
                  .severity = traits.severity,
                  .cause = traits.cause,
                  .host = machine != nullptr ? machine->name : condition.host,
                  .gpu = condition.gpu,
                  .subject = is_dated_by_part || (traits.kind == Kind::kGpuFault && !is_on_node) ? "" : condition.part,
                  .symptom = condition,
                  .remedy = traits.remedy,
                  .gpus_at_stake = traits.severity == Severity::kCritical ? 1.0 : 0.0};
  if (const auto card = machine != nullptr && !is_on_node ? machine->FindGpu(condition.gpu) : std::nullopt)
    finding.gpu.Complete(machine->Track().devices[*card].identity);
  if (condition.when) finding.SetSeen(*condition.when);
  if (judged.resolution) finding.Resolve(*judged.resolution);
  return finding;
}

// Keeps one finding for one problem: the graver, with the other as its evidence.
class HealthMerger {
 public:
  explicit HealthMerger(std::vector<Finding>& findings) : findings_(findings) {
    for (std::size_t i = 0; i < findings.size(); ++i) by_host_.emplace(findings[i].host, i);
  }

  void Add(Finding finding) {
    for (auto [entry, end] = by_host_.equal_range(finding.host); entry != end; ++entry) {
      Finding& other = findings_[entry->second];
      if (!IsOneProblem(other, finding)) continue;
      const Ailment ailment = std::get<Condition>(finding.symptom).ailment;
      // The gauge keeps the code of an error that the other finding dates, and may know to be over.
      if (ailment == Ailment::kStandingXid || (finding.severity == Severity::kInfo && finding.kind != other.kind))
        return;
      const bool says_more =
          std::pair(finding.NeedsAction(), finding.severity) > std::pair(other.NeedsAction(), other.severity) ||
          (ailment == Ailment::kRemapFailed && other.remedy != Remedy::kReplaceGpu);
      if (says_more) std::swap(other, finding);
      return other.Absorb(std::move(finding));
    }
    by_host_.emplace(finding.host, findings_.size());
    findings_.push_back(std::move(finding));
  }

 private:
  static bool IsFault(const Finding& finding) {
    return finding.kind == Kind::kGpuFault || finding.kind == Kind::kRepeatOffender ||
           finding.kind == Kind::kMissingGpu;
  }

  static bool IsOneProblem(const Finding& known, const Finding& found) {
    const bool same_gpu = known.gpu.SameGpu(found.gpu);
    const Ailment ailment = std::get<Condition>(found.symptom).ailment;
    if (found.cause == Cause::kHeat) return known.cause == Cause::kHeat && (same_gpu || !known.parts.empty());
    // The driver's other complaints, and a machine check, come with the fault that they describe.
    if (ailment == Ailment::kRemarks)
      return known.severity == Severity::kCritical && known.kind != Kind::kThermalThrottle;
    if (ailment == Ailment::kNoDevices || ailment == Ailment::kStandingXid)
      return IsFault(known) && (same_gpu || ailment == Ailment::kNoDevices || !known.parts.empty());
    return same_gpu && ((IsFault(known) && IsFault(found)) || known.kind == found.kind);
  }

  std::vector<Finding>& findings_;
  std::multimap<std::string, std::size_t> by_host_;
};

Check CheckCounters(const telemetry::Fleet& fleet, std::vector<Judged>& judged) {
  std::vector<std::vector<Judged>> by_host(fleet.size());
  ParallelFor(fleet.size(), [&](std::size_t i) { by_host[i] = JudgeCounters(fleet[i]); });
  std::size_t gpus = 0;
  std::size_t examined = 0;
  for (std::size_t i = 0; i < fleet.size(); ++i) {
    gpus += fleet[i].gpus.devices.size();
    examined += static_cast<std::size_t>(std::ranges::count_if(fleet[i].gpus.devices, HasHealthCounters));
    std::ranges::move(by_host[i], std::back_inserter(judged));
  }
  Check check = Covered(Kind::kGpuFault, examined, gpus, "GPU", "ECC counts, remapped rows or the state of the links");
  check.name = "health_counters";
  if (!check.collect.empty()) check.collect = kCollectHealth;
  if (!judged.empty()) check.status = CheckStatus::kFound;
  return check;
}

// Nothing where no GPU reports its link.
std::optional<Check> CheckPcieLinks(const telemetry::Fleet& fleet, std::vector<Judged>& judged) {
  std::vector<PcieVerdicts> by_host(fleet.size());
  ParallelFor(fleet.size(), [&](std::size_t i) { by_host[i] = JudgePcieLinks(fleet[i]); });
  PcieVerdicts all;
  for (PcieVerdicts& host : by_host) {
    all.reported += host.reported;
    all.examined += host.examined;
    std::ranges::move(host.judged, std::back_inserter(all.judged));
  }
  if (all.reported == 0) return std::nullopt;
  Check check = Covered(Kind::kLinkFault, all.examined, all.reported, "GPU",
                        "readings under load, since an idle GPU slows its link to save power");
  check.name = "pcie_links";
  if (!check.collect.empty()) check.collect = kCollectHealth;
  if (!all.judged.empty()) check.status = CheckStatus::kFound;
  std::ranges::move(all.judged, std::back_inserter(judged));
  return check;
}

}  // namespace

std::vector<Check> CheckHealth(const Evidence& evidence, const ledger::Cluster& cluster,
                               std::vector<Finding>& findings) {
  std::vector<Judged> judged;
  std::vector<Check> checks = {CheckCounters(evidence.fleet, judged)};
  if (auto links = CheckPcieLinks(evidence.fleet, judged)) checks.push_back(std::move(*links));
  std::map<std::string, std::pair<std::size_t, bool>> files;  // by check, with whether any shows a problem
  for (const Inspections& one : evidence.records.inspections) {
    ++files[one.check].first;
    for (const Condition& condition : one.stated) {
      if (!IsSilentDriver(condition)) judged.push_back({condition});
    }
    files[one.check].second |= !one.stated.empty();
  }
  const auto judge_together = [&](const char* check, auto list, auto judge) {
    std::remove_cvref_t<decltype(Inspections().*list)> all;
    for (const Inspections& one : evidence.records.inspections) std::ranges::copy(one.*list, std::back_inserter(all));
    for (const Condition& condition : judge(all)) {
      judged.push_back({condition});
      files[check].second = true;
    }
  };
  judge_together("collective_bandwidth", &Inspections::bandwidth_runs, JudgeBandwidth);
  judge_together("network_ports", &Inspections::ports, JudgePorts);
  judge_together("nvlinks", &Inspections::nvlinks, JudgeNvlinks);
  for (const auto& [name, outcome] : files)
    checks.push_back({name, outcome.second ? CheckStatus::kFound : CheckStatus::kPassed,
                      "Read " + Count(outcome.first, "file") + "."});
  std::ranges::move(JudgeRemarks(evidence.records.log, evidence.faults), std::back_inserter(judged));

  HealthMerger merger(findings);
  for (const Judged& one : judged) merger.Add(FindingOf(one, cluster));
  AddSilentDrivers(evidence.records.inspections, cluster, findings);
  return checks;
}

}  // namespace gputriage::diagnose
