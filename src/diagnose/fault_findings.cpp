#include "diagnose/fault_findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "diagnose/wording.h"

namespace gputriage::diagnose {
namespace {

using faults::Action;
using faults::FaultStudy;
using faults::Incident;

constexpr std::size_t kIncidentsListed = 3;
constexpr std::size_t kJobsListed = 3;
constexpr std::ptrdiff_t kFailuresThatRecur = 3;
// Someone has surely dealt with a GPU that stopped longer ago than this, though a reset leaves no line in the log.
constexpr double kCurrentS = 3 * kSecondsPerDay;

using KilledByIncident = std::multimap<std::size_t, const faults::KilledJob*>;

bool IsCurrent(const Incident& incident, const FaultStudy& study) {
  // An --until beyond the logs shows nothing of what happened since.
  const std::optional<TimeNs> last_line = study.observation.last_line;
  const bool old =
      incident.cause.clock == LogClock::kUtc && last_line && ToSeconds(*last_line - incident.last) > kCurrentS;
  return !incident.restarted_since && !old;
}

bool LacksGpu(const std::string& host, const std::vector<Finding>& findings) {
  return std::ranges::any_of(findings, [&](const Finding& finding) {
    return finding.kind == "missing_gpu" && finding.severity != Severity::kInfo && SameHost(finding.host, host);
  });
}

std::string Advice(const Incident& incident, bool current, bool lacks_gpu, const std::string& host) {
  const std::string drain = DrainLine(host, incident.cause.code.Label());
  if (incident.Has(64))
    return "A row could not be remapped, so the memory cannot heal itself. Drain the node and have the GPU replaced." +
           drain;
  if (!current && incident.action > Action::kRestartApp) {
    const std::string_view age = incident.restarted_since ? "The node has restarted since" : "This is some days old";
    if (lacks_gpu) {
      return fmt::format(
          "If the driver does not list this GPU, drain the node and check the GPU's seating and power. "
          "{}, but the node's telemetry lacks a GPU, which may be this one.\n$ nvidia-smi -L",
          age);
    }
    return fmt::format("Check that the GPU works now, and replace it if this comes back. {}.", age);
  }
  switch (incident.action) {
    case Action::kInspectHardware:
      return "Drain the node and check the GPU's power cables and seating." + drain;
    case Action::kRebootNode:
      return "Drain and reboot the node. If it happens again, check the GPU's seating, power and cooling, then replace "
             "it." +
             drain;
    case Action::kResetGpu:
      return "Drain the node, then reset the GPU or reboot." + drain;
    case Action::kDependsOnDetails:
      return (incident.cause.category == faults::Category::kMemory
                  ? "Drain the node, and reset the GPU once its jobs end, so that the bad memory is set aside."
                  : "Drain the node, reset the GPU, and run NVIDIA's diagnostics on its links.") +
             drain;
    case Action::kContactVendor:
      return "NVIDIA asks for a report to its support.\n$ sudo nvidia-bug-report.sh";
    case Action::kNone:
      return incident.Has(63) ? "No hurry: the remapping takes effect at the GPU's next reset."
                              : "NVIDIA advises no action. Watch whether it comes back.";
    case Action::kUnstated:
      return "NVIDIA's catalogue of October 2025 gives no action. Look the code up in the current one.";
    default:
      return "Restart the job. The GPU needs nothing unless this comes back.";
  }
}

// The reader keeps one text for many lines, so the process that it names may be another incident's.
std::string_view WithoutProcess(std::string_view text) {
  for (const std::string_view field : {"pid=", "name="}) {
    if (!text.starts_with(field)) continue;
    const std::size_t comma = text.find(',');
    text = comma == std::string_view::npos ? std::string_view() : Trim(text.substr(comma + 1));
  }
  return text;
}

std::string DescribeIncident(const Incident& incident) {
  const std::string when =
      incident.cause.clock == LogClock::kUtc      ? FormatIsoTime(incident.first - incident.first % kNsPerSecond)
      : incident.cause.clock == LogClock::kUptime ? FormatDuration(ToSeconds(incident.first)) + " after boot"
                                                  : "Undated";
  const std::string others = incident.devices.size() > 1 ? fmt::format(", on {} devices", incident.devices.size()) : "";
  return fmt::format("{}: {}{}.", when, DescribeChain(incident), others);
}

void AddKilledJobs(Finding& finding, const faults::FaultyDevice& faulty, const KilledByIncident& killed,
                   const FaultRecords& records) {
  for (const std::size_t incident : faulty.incidents) {
    for (auto [entry, end] = killed.equal_range(incident); entry != end; ++entry) {
      const faults::KilledJob& loss = *entry->second;
      const Allocation& job = records.jobs.jobs[loss.job];
      if (loss.gpu_hours_lost) finding.gpu_hours_lost = finding.gpu_hours_lost.value_or(0) + *loss.gpu_hours_lost;
      finding.job_ids.push_back(job.id);
      if (finding.job_ids.size() > kJobsListed) continue;
      finding.evidence.push_back(fmt::format("Job {} ({}) failed {} after the error{}.", job.id, job.state,
                                             FormatDuration(std::max(0.0, loss.delay_s)),
                                             loss.direct ? "" : ", as a job does that hangs on it"));
    }
  }
  if (!finding.job_ids.empty()) finding.message += fmt::format(" It killed {}.", Count(finding.job_ids.size(), "job"));
}

Finding DeviceFinding(const faults::FaultyDevice& faulty, const KilledByIncident& killed, const FaultRecords& records,
                      const FaultStudy& study, const std::vector<Finding>& earlier) {
  const LoggedDevice& device = records.log.devices[faulty.device];
  // What is to be done follows the gravest incident that may still stand, else the latest.
  const Incident& worst = study.incidents[*std::ranges::max_element(faulty.incidents, std::less(), [&](std::size_t i) {
    const Incident& incident = study.incidents[i];
    return std::tuple(incident.Has(64), IsCurrent(incident, study), incident.action, incident.first);
  })];
  const bool current = IsCurrent(worst, study);
  const std::string place =
      device.host + (device.is_switch ? " NVSwitch " + device.identity.pci : " " + device.identity.Label());
  Finding finding{.kind = "gpu_fault", .host = device.host, .gpu = device.identity, .cause = "hardware"};
  if (worst.origin != faults::Origin::kHardware) finding.cause = "unknown";
  finding.message =
      fmt::format("{}: {} ({}){}.", place, worst.cause.code.Facts().name, worst.cause.code.Label(),
                  faulty.incidents.size() > 1 ? fmt::format(", one of {} incidents", faulty.incidents.size()) : "");
  finding.action = Advice(worst, current, LacksGpu(device.host, earlier), device.host);
  const auto failures = std::ranges::count_if(
      faulty.incidents, [&](std::size_t i) { return study.incidents[i].origin == faults::Origin::kHardware; });
  if (!current && !worst.Has(64) && worst.action > Action::kRestartApp && failures >= kFailuresThatRecur) {
    finding.action = fmt::format(
        "Have this part tested before it takes more long jobs: it has failed {} times.{}", failures,
        study.observation.gpus ? "" : " Give --fleet-gpus or an inventory to learn whether that can be chance.");
  }
  if (faulty.is_repeat_offender) {
    finding.kind = "repeat_offender";
    finding.message = fmt::format("{} keeps failing: {} incidents, among them {} ({}).", place, faulty.incidents.size(),
                                  worst.cause.code.Facts().name, worst.cause.code.Label());
    finding.evidence.push_back(
        fmt::format("Were all GPUs alike, the chance that any had so many would be {}.",
                    faulty.chance < 1e-6 ? "under one in a million" : "1 in " + WithThousands(1 / faulty.chance)));
    finding.action =
        "Drain the node and have this part tested or replaced." + DrainLine(device.host, "repeated GPU faults");
  }
  for (std::size_t i = 0; i < faulty.incidents.size(); ++i) {
    const Incident& incident = study.incidents[faulty.incidents[i]];
    if (i + kIncidentsListed >= faulty.incidents.size()) finding.evidence.push_back(DescribeIncident(incident));
    if (incident.cause.clock != LogClock::kUtc) continue;
    finding.first_seen = finding.first_seen.value_or(incident.first);
    finding.last_seen = incident.last;
  }
  if (const std::string_view text = WithoutProcess(records.log.texts.at(worst.cause.text)); !text.empty())
    finding.evidence.push_back(fmt::format("One {} line says {}", worst.cause.code.Label(), Quoted(text)));
  AddKilledJobs(finding, faulty, killed, records);
  const bool grave = worst.Has(64) || (current && worst.action >= Action::kDependsOnDetails);
  const bool matters = worst.action != Action::kNone || faulty.is_repeat_offender;
  finding.severity = grave ? Severity::kCritical : matters ? Severity::kWarning : Severity::kInfo;
  return finding;
}

Check JobCheck(const FaultStudy& study) {
  if (study.jobs.on_logged_hosts == 0) {
    return {"killed_jobs", CheckStatus::kNotChecked,
            "It needs job records with start, end and nodes, and dated kernel logs of those nodes.",
            study.jobs.count > 0 ? ""
                                 : "TZ=UTC sacct -a -D -P -S now-30days -o "
                                   "JobID,State,ExitCode,Submit,Start,End,ElapsedRaw,NodeList,AllocTRES > sacct.txt"};
  }
  if (study.clocks_disagree)
    return {"killed_jobs", CheckStatus::kNotChecked, "It needs job records and kernel logs whose clocks agree."};
  return {"killed_jobs", study.killed_jobs.empty() ? CheckStatus::kPassed : CheckStatus::kFound,
          fmt::format("Examined {} of {}: those on a node with a dated kernel log.",
                      WithThousands(static_cast<double>(study.jobs.on_logged_hosts)), Count(study.jobs.count, "job"))};
}

}  // namespace

std::string DescribeChain(const Incident& incident) {
  std::vector<std::string> labels;
  labels.reserve(incident.chain.size());
  for (const faults::Code& code : incident.chain) labels.push_back(code.Label());
  return ListSome(labels, 5);
}

std::vector<Check> CheckFaults(const FaultRecords& records, const FaultStudy& study, std::vector<Finding>& findings) {
  if (records.log.hosts.empty()) {
    return {{"gpu_fault", CheckStatus::kNotChecked, "It needs each node's kernel log.",
             "journalctl _TRANSPORT=kernel -o short-iso > \"$(hostname).log\""},
            JobCheck(study)};
  }
  KilledByIncident killed;
  for (const faults::KilledJob& job : study.killed_jobs) killed.emplace(job.incident, &job);
  const std::vector<Finding> earlier = findings;
  for (const faults::FaultyDevice& device : study.faulty_devices)
    findings.push_back(DeviceFinding(device, killed, records, study, earlier));

  const auto found_if = [](bool any) { return any ? CheckStatus::kFound : CheckStatus::kPassed; };
  const bool any_offender = std::ranges::any_of(study.faulty_devices, &faults::FaultyDevice::is_repeat_offender);
  Check offenders{"repeat_offender", found_if(any_offender), "Tested each GPU's incidents against chance."};
  if (!study.observation.gpus && !any_offender && !study.faulty_devices.empty()) {
    offenders = {"repeat_offender", CheckStatus::kNotChecked,
                 "It needs the size of the fleet: --fleet-gpus, or an inventory."};
  }
  return {{"gpu_fault", found_if(!study.faulty_devices.empty()),
           fmt::format("Read the kernel logs of {}.", Count(records.log.hosts.size(), "host"))},
          offenders,
          JobCheck(study)};
}

bool IsFault(const Finding& finding) { return finding.kind == "gpu_fault" || finding.kind == "repeat_offender"; }

}  // namespace gputriage::diagnose
