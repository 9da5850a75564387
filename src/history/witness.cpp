#include "history/witness.h"

#include <algorithm>
#include <cstdint>
#include <variant>

#include "diagnose/health/health.h"
#include "model/thresholds.h"

namespace gputriage::history {
namespace {

// The needs. They are stored, so never respell one. The name of an inspection's check is one too.
constexpr const char* kNeedsLog = "log";
constexpr const char* kNeedsReadings = "readings";
constexpr const char* kNeedsCounters = "counters";
constexpr const char* kNeedsLoad = "load";
constexpr const char* kNeedsRecords = "records";
constexpr const char* kNeedsRecovery = "recovery";  // a restart, or work
constexpr const char* kNeedsNewCard = "new_card";
constexpr const char* kNeedsLongQuiet = "long_quiet";

constexpr TimeNs kLongQuietNs = 30 * kNsPerDay;

std::optional<TimeNs> EndOfEvidence(const ledger::Cluster& cluster, const ledger::Machine& machine) {
  std::optional<TimeNs> end;
  if (machine.HasDatedTelemetry()) end = machine.Track().Whole().until;
  if (machine.log != nullptr && !machine.log->covered.empty())
    end = std::max(end, std::optional(machine.log->covered.back().until));
  if (machine.has_records && cluster.jobs_span) end = std::max(end, std::optional(cluster.jobs_span->until));
  return end;
}

bool IsAboutGpu(const Finding& finding) {
  return finding.gpu.index || !finding.gpu.uuid.empty() || !finding.gpu.pci.empty();
}

// Of the finding's GPU, or of all of its host's.
template <typename Test>
bool AllItsGpus(const ledger::Machine& machine, const Finding& finding, Test test) {
  if (machine.digest == nullptr || machine.Track().Empty()) return false;
  if (!IsAboutGpu(finding))
    return std::ranges::all_of(machine.slots.cards,
                               [&](const auto& cards) { return test(machine.Track().devices[cards.back()]); });
  const std::optional<std::uint32_t> device = machine.FindGpu(finding.gpu);
  return device && test(machine.Track().devices[*device]);
}

// Whatever time lies before `after` is taken to have been work, as the totals do not say when the work was.
bool HasWorked(const telemetry::DeviceDigest& gpu, std::optional<TimeNs> after) {
  constexpr double kLeastWorkS = 1800;
  const telemetry::IntervalTotals util = gpu[Metric::kUtilPct].Covered();
  const double before_s = after ? Interval{telemetry::SeenDuring(gpu).from, *after}.DurationS() : 0;
  return gpu.stale.empty() &&
         util.integral / 100 - before_s >= std::min(kSecondsPerHour, std::max(kLeastWorkS, util.duration_s / 10));
}

bool IsReplaced(const ledger::Cluster& cluster, const Finding& stored) {
  const ledger::Machine* machine = cluster.Named(stored.host);
  if (machine == nullptr || stored.gpu.uuid.empty() || cluster.FindCard(stored.gpu)) return false;
  const GpuIdentity slot{.index = stored.gpu.index, .pci = stored.gpu.pci};
  // A GPU that has gone shifts the numbers of the others, so only its address shows its slot.
  const auto is_successor = [&](const GpuIdentity& other) {
    return !other.uuid.empty() && other.uuid != stored.gpu.uuid && !slot.pci.empty() && other.pci == slot.pci;
  };
  return (machine->digest != nullptr &&
          std::ranges::any_of(machine->Track().devices, is_successor, &telemetry::DeviceDigest::identity)) ||
         (machine->log != nullptr && std::ranges::any_of(machine->log->cards, [&](const CardNaming& naming) {
            return naming.from.first == LogClock::kUtc && naming.from.second > stored.last_seen &&
                   is_successor(naming.card);
          }));
}

}  // namespace

Witness::Witness(const diagnose::Evidence& evidence, const ledger::Cluster& cluster)
    : evidence_(evidence), cluster_(cluster) {
  for (Inspections inspection : evidence.records.inspections) {
    Inspected& inspected = inspections_[inspection.check];
    inspected.names_healthy_hosts |=
        !inspection.ports.empty() || !inspection.nvlinks.empty() || !inspection.bandwidth_runs.empty();
    inspection.ForEachHost([&](const std::string& host) { inspected.hosts.insert(ShortHostName(host)); });
  }
  for (const ledger::Machine& machine : cluster.machines) as_of_ = std::max(as_of_, EndOfEvidence(cluster, machine));
  for (const Allocation& job : evidence.records.jobs.jobs) {
    // Labels also stop when their host falls silent.
    if (!ledger::IsFromLabels(job)) has_ended_.try_emplace(job.id, true).first->second &= job.end.has_value();
  }
}

std::vector<std::string> Witness::HostsOf(const Finding& finding) const {
  if (!finding.host.empty()) return {finding.host};
  std::set<std::string> hosts;
  if (const auto* gaps = std::get_if<LogGaps>(&finding.symptom)) hosts.insert(gaps->hosts.begin(), gaps->hosts.end());
  if (const auto* rack = std::get_if<HotRack>(&finding.symptom)) hosts.insert(rack->hosts.begin(), rack->hosts.end());
  for (const Claim& claim : finding.claims) {
    if (claim.machine) hosts.insert(cluster_.machines[*claim.machine].name);
    if (claim.machine || !claim.run) continue;
    for (const std::uint32_t node : evidence_.records.jobs.jobs[*claim.run].nodes)
      hosts.insert(cluster_.machines[cluster_.MachineOfNode(node)].name);
  }
  return {hosts.begin(), hosts.end()};
}

std::vector<std::string> Witness::NeedsOf(const Finding& finding) const {
  const ledger::Machine* machine = cluster_.Named(finding.host);
  if (finding.remedy == Remedy::kReplaceGpu) return {kNeedsNewCard};
  if (finding.kind == Kind::kRepeatOffender) return {kNeedsLongQuiet};
  if (const auto* fault = std::get_if<DeviceFault>(&finding.symptom))
    return {fault->part != Part::kGpu && finding.severity != Severity::kCritical ? kNeedsLog : kNeedsRecovery};
  if (const auto* condition = std::get_if<Condition>(&finding.symptom)) {
    if (condition->ailment >= Ailment::kProgramErrors) return {kNeedsLog};
    if (condition->ailment == Ailment::kErrorState ||
        (condition->ailment >= Ailment::kNoDevices && condition->ailment <= Ailment::kDriverNotLoaded))
      return {kNeedsReadings};
    if (machine != nullptr && IsAboutGpu(finding) && finding.kind != Kind::kDiagnosticFailed &&
        AllItsGpus(*machine, finding, diagnose::HasHealthCounters))
      return {kNeedsCounters};
    std::set<std::string> checks;
    for (Inspections inspection : evidence_.records.inspections) {
      inspection.ForEachHost([&](const std::string& host) {
        if (SameHost(host, finding.host)) checks.insert(inspection.check);
      });
    }
    if (!checks.empty()) return {checks.begin(), checks.end()};
  }
  if (finding.kind <= Kind::kSlowWorker || finding.kind == Kind::kBurnFailed) return {kNeedsLoad};
  if (finding.kind == Kind::kForgottenDrain || std::holds_alternative<FailingJobs>(finding.symptom))
    return {kNeedsRecords};
  if (finding.kind == Kind::kJobFailed && !finding.host.empty()) return {kNeedsRecovery};
  // What a job's own output or trace showed is told once.
  if (finding.kind == Kind::kJobFailed || finding.kind == Kind::kSlowJob || finding.kind == Kind::kHungCollective)
    return {};
  return {kNeedsReadings};
}

std::optional<TimeNs> Witness::AsOf(const std::vector<std::string>& hosts) const {
  std::optional<TimeNs> end = hosts.empty() ? as_of_ : std::nullopt;
  for (const std::string& host : hosts) {
    if (const ledger::Machine* machine = cluster_.Named(host)) end = std::max(end, EndOfEvidence(cluster_, *machine));
  }
  return end;
}

bool Witness::Has(std::string_view need, const ledger::Machine* machine, const Finding& stored) const {
  // A driver that works gives readings in place of a complaint.
  if (need == "driver_fault") need = kNeedsReadings;
  if (const auto inspection = inspections_.find(need); inspection != inspections_.end()) {
    const Inspected& inspected = inspection->second;
    // A listing of the whole cluster names only the nodes that are out, and a test that passed names none.
    const bool has_spoken = machine != nullptr && (machine->digest != nullptr || machine->log != nullptr);
    return need == "nodes_in_service" || inspected.hosts.contains(ShortHostName(stored.host)) ||
           (has_spoken && !inspected.names_healthy_hosts);
  }
  if (machine == nullptr) return false;
  const auto is_later = [&](TimeNs time) { return !stored.last_seen || time > *stored.last_seen; };
  const auto reports = [&](const telemetry::DeviceDigest& gpu) {
    return gpu.samples > 0 && gpu.stale.empty() &&
           (!machine->HasDatedTelemetry() || is_later(telemetry::SeenDuring(gpu).until));
  };
  const bool has_log = machine->log != nullptr && !machine->log->lacks_kernel_lines;
  const bool has_worked = AllItsGpus(*machine, stored, [&](const auto& gpu) {
    return reports(gpu) &&
           HasWorked(gpu, need == kNeedsRecovery && machine->HasDatedTelemetry() ? stored.last_seen : std::nullopt);
  });
  if (need == kNeedsLog) return has_log;
  if (need == kNeedsRecords) return machine->has_records;
  if (need == kNeedsReadings) return AllItsGpus(*machine, stored, reports);
  if (need == kNeedsCounters)
    return AllItsGpus(*machine, stored,
                      [&](const auto& gpu) { return reports(gpu) && diagnose::HasHealthCounters(gpu); });
  if (need == kNeedsLoad) return has_worked;
  if (need == kNeedsLongQuiet)
    return has_log && !machine->log->covered.empty() && is_later(machine->log->covered.back().until - kLongQuietNs);
  if (need != kNeedsRecovery) return false;
  const bool lacks_it = machine->digest != nullptr && !AllItsGpus(*machine, stored, reports);
  const bool has_restarted = has_log && std::ranges::any_of(machine->log->restarts, [&](const auto& restart) {
                               return restart.first == LogClock::kUtc && is_later(restart.second);
                             });
  const bool has_run_job = std::ranges::any_of(machine->stays, [&](const ledger::Stay& stay) {
    return is_later(stay.when.from) && stay.gpus >= machine->slot_count && stay.when.Hours() >= 1 &&
           evidence_.records.jobs.jobs[stay.run].state == "COMPLETED";
  });
  return has_worked || (!lacks_it && (has_restarted || has_run_job));
}

bool Witness::HaveJobsEnded(const Finding& stored) const {
  return !stored.job_ids.empty() && std::ranges::all_of(stored.job_ids, [&](const std::string& id) {
    const auto job = has_ended_.find(id);
    return job != has_ended_.end() && job->second;
  });
}

bool Witness::Outlasts(const Finding& stored, const std::vector<std::string>& hosts,
                       const std::vector<std::string>& needs, const Finding& latest) const {
  if (needs.size() != 1 || latest.severity > stored.severity || latest.resolution == Resolution::kCardReplaced)
    return false;
  const bool says_less = latest.resolution || latest.severity < stored.severity;
  const bool has_recovered = latest.resolution && latest.resolution != Resolution::kWentQuiet;
  const bool is_more = needs[0] == kNeedsNewCard     ? latest.remedy != Remedy::kReplaceGpu
                       : needs[0] == kNeedsLongQuiet ? says_less && latest.kind != Kind::kRepeatOffender
                       : needs[0] == kNeedsRecovery
                           ? says_less && !has_recovered && stored.severity == Severity::kCritical
                           : false;
  return is_more && !Clears(stored, hosts, needs);
}

std::optional<Resolution> Witness::Clears(const Finding& stored, const std::vector<std::string>& hosts,
                                          const std::vector<std::string>& needs) const {
  if (IsReplaced(cluster_, stored)) return Resolution::kCardReplaced;
  if (stored.kind >= Kind::kHungJob && stored.kind != Kind::kForgottenDrain && HaveJobsEnded(stored))
    return Resolution::kJobEnded;
  std::vector<const ledger::Machine*> machines;
  machines.reserve(hosts.size());
  for (const std::string& host : hosts) machines.push_back(cluster_.Named(host));
  if (const auto moved = cluster_.FindCard(stored.gpu)) machines = {&cluster_.machines[moved->machine]};
  for (const ledger::Machine* machine : machines) {
    if (!std::ranges::all_of(needs, [&](const std::string& need) { return Has(need, machine, stored); }))
      return std::nullopt;
  }
  if (hosts.empty() && !needs.empty() && evidence_.fleet.empty()) return std::nullopt;
  const auto is_needed = [&](const char* need) { return std::ranges::count(needs, need) > 0; };
  return is_needed(kNeedsLoad)                             ? Resolution::kRanWell
         : is_needed(kNeedsRecovery) && IsAboutGpu(stored) ? Resolution::kCameBack
                                                           : Resolution::kWentQuiet;
}

}  // namespace gputriage::history
