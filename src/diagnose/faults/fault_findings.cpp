#include "diagnose/faults/fault_findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "base/parallel.h"
#include "base/text.h"
#include "diagnose/diagnose.h"
#include "diagnose/faults/fault_case.h"

namespace gputriage::diagnose {
namespace {

using faults::FaultStudy;
using faults::Incident;

constexpr std::size_t kIncidentsListed = 3;

// The reader keeps one text for many lines, so the process that it names may be another incident's.
std::string_view WithoutProcess(std::string_view text) {
  for (const std::string_view field : {"pid=", "name="}) {
    if (!text.starts_with(field)) continue;
    const std::size_t comma = text.find(',');
    text = comma == std::string_view::npos ? std::string_view() : Trim(text.substr(comma + 1));
  }
  return text;
}

void ListIncidents(const FaultRecords& records, const FaultStudy& study, FaultCase& fault) {
  Finding& finding = fault.finding;
  DeviceFault& facts = fault.Facts();
  for (std::size_t i = 0; i < facts.incident_count; ++i) {
    const Incident& incident = study.incidents[fault.faulty->incidents[i]];
    const LoggedDevice& device = records.log.devices[incident.cause.device];
    const auto is_seat = [&](const Seat& seat) {
      return seat.host == device.host && seat.gpu.pci == device.identity.pci;
    };
    const bool has_moved = !is_seat({records.log.devices[fault.faulty->device].host, finding.gpu});
    if (has_moved && std::ranges::none_of(facts.earlier_seats, is_seat))
      facts.earlier_seats.push_back({device.host, device.identity});
    if (finding.gpu.serial.empty()) finding.gpu.serial = device.identity.serial;
    if (incident.cause.clock == LogClock::kUtc)
      finding.SetSeen({finding.first_seen.value_or(incident.first), incident.last});
    if (i + kIncidentsListed < facts.incident_count) continue;
    IncidentNote& note = facts.latest_incidents.emplace_back(
        IncidentNote{incident.cause.clock, incident.first, incident.Labels(), incident.devices.size()});
    if (has_moved) note.earlier_seat = Seat{device.host, device.identity};
  }
}

// Where nothing else can show it, a job that held the whole node and completed shows that the GPU works.
void FollowInRecords(const FaultRecords& records, const ledger::Machine& machine, FaultCase& fault) {
  if (machine.log != nullptr && !machine.log->covered.empty())
    fault.logged_s = ToSeconds(machine.log->covered.back().until - *fault.last_error);
  for (const ledger::Stay& stay : machine.stays) {
    const bool is_proof = stay.when.from > *fault.last_error && stay.gpus >= machine.slot_count &&
                          records.jobs.jobs[stay.run].state == "COMPLETED";
    if (is_proof) fault.worked_s += stay.when.DurationS();
  }
}

using Namings = std::map<std::string_view, std::pair<const HostLog*, const CardNaming*>>;

// Where the kernel logs last named each card.
Namings LatestNamings(const KernelLog& log) {
  Namings latest;
  for (const HostLog& host : log.hosts) {
    for (const CardNaming& naming : host.cards) {
      auto& known = latest.try_emplace(naming.card.uuid, &host, &naming).first->second;
      if (naming.from > known.second->from) known = {&host, &naming};
    }
  }
  return latest;
}

void FollowNamings(const ledger::Cluster& cluster, const Namings& latest, FaultCase& fault) {
  Finding& finding = fault.finding;
  const auto own = finding.gpu.uuid.empty() ? latest.end() : latest.find(finding.gpu.uuid);
  if (own == latest.end()) return;
  const auto [host, naming] = own->second;
  const ledger::Machine* machine = cluster.Named(host->host);
  if (machine == nullptr || naming->from.first != LogClock::kUtc) return;
  if (naming->from.second > *fault.last_error && (machine->name != finding.host || naming->card.pci != finding.gpu.pci))
    fault.MoveTo({machine->name, naming->card});
  fault.is_replaced = std::ranges::any_of(host->cards, [&, since = naming->from](const CardNaming& other) {
    return other.card.pci == finding.gpu.pci && other.from > since && other.from.second > *fault.last_error;
  });
}

void BlameOtherPart(const LoggedDevice& device, FaultCase& fault) {
  struct Blame {
    Kind kind;
    Cause cause;
    const char* subject;
  };
  // In the order of Part, from kPcieLink on.
  constexpr auto kBlames = std::to_array<Blame>({{Kind::kLinkFault, Cause::kHardware, ""},
                                                 {Kind::kNetworkFault, Cause::kNetwork, ""},
                                                 {Kind::kHostFault, Cause::kHost, "memory"},
                                                 {Kind::kHostFault, Cause::kHost, "storage"},
                                                 {Kind::kHostFault, Cause::kHost, "kernel"},
                                                 {Kind::kDriverFault, Cause::kSoftware, "software"}});
  const Blame& blame = kBlames.at(static_cast<std::size_t>(device.part) - static_cast<std::size_t>(Part::kPcieLink));
  Finding& finding = fault.finding;
  finding.kind = blame.kind;
  finding.cause = blame.cause;
  finding.subject = blame.subject + device.identity.pci;
  fault.Facts().address = std::exchange(finding.gpu, {}).pci;
}

// Of an Xid 154 that follows no other error.
std::string DemandOf(const Incident& incident) {
  constexpr std::array kDemands = {"nothing",
                                   "a reset",
                                   "a reboot of the node",
                                   "that its peer traffic be drained",
                                   "that it be drained and reset",
                                   "a recovery of its IMEX domain"};
  const auto value = static_cast<std::size_t>(static_cast<std::uint8_t>(incident.demand));
  return fmt::format("the driver demands {}", value < kDemands.size() ? kDemands.at(value) : "a recovery");
}

FaultCase OpenCase(const FaultRecords& records, const FaultStudy& study, const ledger::Cluster& cluster,
                   const faults::FaultyDevice& faulty) {
  const LoggedDevice& device = records.log.devices[faulty.device];
  const Incident& latest = study.incidents[faulty.incidents.back()];
  const Incident& worst = study.incidents[*std::ranges::max_element(faulty.incidents, std::less(), [&](std::size_t i) {
    const Incident& incident = study.incidents[i];
    const bool is_old = incident.cause.clock == LogClock::kUtc && latest.last - incident.last > 3 * kNsPerDay;
    return std::tuple(incident.Has(64), !incident.restarted_since && !is_old, incident.action, incident.first);
  })];
  const ledger::Machine* machine = cluster.Named(device.host);
  FaultCase fault{
      {.kind = faulty.is_repeat_offender ? Kind::kRepeatOffender : Kind::kGpuFault,
       .cause = worst.origin == faults::Origin::kHardware ? Cause::kHardware : Cause::kUnknown,
       .host = machine != nullptr ? machine->name : device.host,
       .gpu = device.identity,
       .symptom = DeviceFault{.code = worst.cause.code.Label(),
                              .code_name = std::string(worst.cause.code.Facts().name),
                              .logged_text = std::string(WithoutProcess(records.log.texts.at(worst.cause.text))),
                              .part = device.part,
                              .from_gauge = machine != nullptr && machine->log == nullptr,
                              .incident_count = faulty.incidents.size()}},
      &faulty,
      &worst};
  if (faulty.is_repeat_offender) fault.Facts().chance = faulty.chance;
  ListIncidents(records, study, fault);
  if (device.part > Part::kSwitch) BlameOtherPart(device, fault);
  if (worst.cause.follows_another && worst.demand > 0) fault.Facts().code_name = DemandOf(worst);
  if (worst.cause.clock == LogClock::kUtc) fault.last_error = latest.last;
  if (machine != nullptr && fault.last_error) FollowInRecords(records, *machine, fault);
  // A log that was filtered for errors shows how long a host went on only through the other hosts.
  if (fault.last_error && fault.logged_s <= 0 && study.observation.last_line)
    fault.logged_s = ToSeconds(*study.observation.last_line - *fault.last_error);
  return fault;
}

std::vector<FaultCase> OpenCases(const FaultRecords& records, const FaultStudy& study, const ledger::Cluster& cluster) {
  std::multimap<std::size_t, const faults::KilledJob*> killed;
  for (const faults::KilledJob& job : study.killed_jobs) killed.emplace(job.incident, &job);
  const Namings namings = LatestNamings(records.log);
  std::vector<FaultCase> cases;
  for (const faults::FaultyDevice& faulty : study.faulty_devices) {
    FaultCase& fault = cases.emplace_back(OpenCase(records, study, cluster, faulty));
    if (fault.last_error) FollowNamings(cluster, namings, fault);
    for (const std::size_t incident : faulty.incidents) {
      for (auto [entry, end] = killed.equal_range(incident); entry != end; ++entry) {
        const faults::KilledJob& loss = *fault.killed.emplace_back(entry->second);
        const Allocation& job = records.jobs.jobs[loss.job];
        fault.finding.job_ids.push_back(job.id);
        fault.Facts().killed_jobs.push_back(
            {job.id, job.state, loss.delay_s, !loss.direct,
             loss.by_checkpoint_interval ? LostSince::kCheckpointInterval : LostSince::kJobStart, loss.lost_s});
      }
    }
  }
  return cases;
}

// Without a ledger, the study's own figures stand.
void AddStudiedLosses(FaultCase& fault) {
  for (const faults::KilledJob* killed : fault.killed) {
    if (!killed->gpu_hours_lost) continue;
    fault.finding.gpu_hours_lost = fault.finding.gpu_hours_lost.value_or(0) + *killed->gpu_hours_lost;
    fault.finding.basis =
        std::max(fault.finding.basis, killed->by_checkpoint_interval ? Basis::kExtrapolated : Basis::kUpperBound);
  }
}

Check JobCheck(const FaultStudy& study) {
  if (study.jobs.on_logged_hosts == 0) {
    return {"killed_jobs", CheckStatus::kNotChecked,
            "It needs job records with start, end and nodes, and dated kernel logs of those nodes.",
            study.jobs.count > 0 ? "" : kCollectJobRecords};
  }
  if (study.clocks_disagree)
    return {"killed_jobs", CheckStatus::kNotChecked, "It needs job records and kernel logs whose clocks agree."};
  return {"killed_jobs", study.killed_jobs.empty() ? CheckStatus::kPassed : CheckStatus::kFound,
          fmt::format("Examined {} of {}: those on a node with a dated kernel log.",
                      WithThousands(static_cast<double>(study.jobs.on_logged_hosts)), Count(study.jobs.count, "job"))};
}

std::vector<Check> CloseCases(const FaultRecords& records, const FaultStudy& study, std::vector<FaultCase> cases,
                              std::vector<Finding>& findings) {
  for (FaultCase& fault : cases) {
    JudgeFault(study, fault);
    findings.push_back(std::move(fault.finding));
  }
  const auto found_if = [](bool any) { return any ? CheckStatus::kFound : CheckStatus::kPassed; };
  const auto with_kernel =
      static_cast<std::size_t>(std::ranges::count(records.log.hosts, false, &HostLog::lacks_kernel_lines));
  if (with_kernel == 0) {
    return {{"gpu_fault", cases.empty() ? CheckStatus::kNotChecked : CheckStatus::kFound,
             "It needs each node's kernel log.", "journalctl _TRANSPORT=kernel -o short-iso > \"$(hostname).log\""},
            JobCheck(study)};
  }
  const bool any_offender = std::ranges::any_of(study.faulty_devices, &faults::FaultyDevice::is_repeat_offender);
  Check offenders{"repeat_offender", found_if(any_offender), "Tested each GPU's incidents against chance."};
  if (!study.observation.gpus && !any_offender && !cases.empty())
    offenders = {"repeat_offender", CheckStatus::kNotChecked,
                 "It needs the size of the fleet: --fleet-gpus, or an inventory."};
  return {{"gpu_fault", found_if(!cases.empty()),
           with_kernel == records.log.hosts.size()
               ? fmt::format("Read the kernel logs of {}.", Count(with_kernel, "host"))
               : fmt::format("Read the kernel logs of {} of {}; the other logs have no line of the kernel.",
                             with_kernel, Count(records.log.hosts.size(), "host"))},
          offenders,
          JobCheck(study)};
}

}  // namespace

std::vector<Check> CheckFaults(const FaultRecords& records, const FaultStudy& study, std::vector<Finding>& findings) {
  const ledger::Cluster cluster({}, records);
  std::vector<FaultCase> cases = OpenCases(records, study, cluster);
  for (FaultCase& fault : cases) AddStudiedLosses(fault);
  std::vector<Check> checks = CloseCases(records, study, std::move(cases), findings);
  RankFindings(findings);
  Address(cluster, std::nullopt, findings);
  return checks;
}

std::vector<Check> CheckFaults(const Evidence& evidence, const ledger::Cluster& cluster,
                               std::vector<Finding>& findings) {
  std::vector<FaultCase> cases = OpenCases(evidence.records, evidence.faults, cluster);
  if (!evidence.clocks_disagree.logs_and_telemetry) FollowInTelemetry(evidence, cluster, cases, findings);
  ParallelFor(cases.size(), [&](std::size_t i) {
    evidence.clocks_disagree.jobs_and_telemetry ? AddStudiedLosses(cases[i]) : ClaimLosses(evidence, cluster, cases[i]);
  });
  return CloseCases(evidence.records, evidence.faults, std::move(cases), findings);
}

}  // namespace gputriage::diagnose
