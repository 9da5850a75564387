#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "diagnose/fault_findings.h"
#include "diagnose/jobs/run_match.h"
#include "diagnose/join/join.h"
#include "diagnose/join/worker_cause.h"
#include "diagnose/straggler_findings.h"
#include "diagnose/wording.h"

namespace gputriage::diagnose {
namespace {

using stragglers::JobAnalysis;

std::string ActionFor(const WorkerCause& cause, const std::string& host) {
  if (cause.cause == "heat")
    return "Drain the node and check this GPU's cooling." + DrainLine(host, "hot GPU slows its job");
  if (cause.cause == "power_cap")
    return "Raise its power limit to its peers' with nvidia-smi -pl." + QueryLine(cause.gpu, "POWER");
  if (cause.cause == "clock")
    return "Reset its clocks with nvidia-smi -rgc and -rac; if they stay low, drain the node." +
           QueryLine(cause.gpu, "CLOCK");
  return "Drain the node, and run NVIDIA's diagnostics on this GPU and its links." +
         DrainLine(host, "faulty GPU slows its job");
}

// The time that the job ran slowed: while both it and the symptom lasted, as far as either is known.
std::optional<Period> SlowedPeriod(const Allocation* run, const Finding* symptom) {
  const auto running = run != nullptr ? PeriodOf(*run) : std::nullopt;
  auto lasting = symptom != nullptr ? PeriodOf(*symptom) : std::nullopt;
  // A fault's lines mark when the damage began, not how long it lasted.
  const bool is_fault = symptom != nullptr && IsFault(*symptom);
  if (is_fault && lasting) lasting = running ? std::optional(Period{lasting->from, running->until}) : std::nullopt;
  return running && lasting ? running->Within(*lasting) : running ? running : lasting;
}

// The share of the job that a later fault threw away, which is charged to the fault.
double KilledShare(const Allocation* run, const Evidence& evidence) {
  for (const faults::KilledJob& killed : evidence.faults.killed_jobs) {
    if (&evidence.records.jobs.jobs[killed.job] != run || !killed.gpu_hours_lost || !(*run->gpus > 0)) continue;
    if (const auto period = PeriodOf(*run); period && period->Hours() > 0)
      return std::min(1.0, *killed.gpu_hours_lost / (*run->gpus * period->Hours()));
  }
  return 0;
}

TracedLoss Extrapolate(Finding& finding, const JobAnalysis& traced, const std::optional<Period>& slowed,
                       double killed_share) {
  TracedLoss loss{.job = traced.name, .traced_gpu_hours = finding.gpu_hours_lost};
  if (!slowed || !finding.gpu_hours_lost || slowed->Hours() * kSecondsPerHour <= traced.traced_s) return loss;
  const double whole_h =
      *finding.gpu_hours_lost * slowed->Hours() * kSecondsPerHour / traced.traced_s * (1 - killed_share);
  loss.extrapolated_gpu_hours = std::max(0.0, whole_h - *finding.gpu_hours_lost);
  std::erase_if(finding.evidence, [](const std::string& line) { return line.starts_with("The cost covers"); });
  finding.evidence.push_back(fmt::format(
      "The {} traced lost {:.2g} GPU-hours; the rest is extrapolated over {}.{}", FormatDuration(traced.traced_s),
      *finding.gpu_hours_lost, FormatDuration(slowed->Hours() * kSecondsPerHour),
      killed_share > 0 ? " Work that a fault later threw away is charged to the fault." : ""));
  finding.message.insert(finding.message.find(kEndOfSlowdown) + kEndOfSlowdown.size(),
                         fmt::format(": about {} GPU-hours so far, if the traced steps are typical",
                                     WithThousands(whole_h, whole_h < 10 ? 1 : 0)));
  finding.gpu_hours_lost = whole_h;
  finding.basis = Basis::kExtrapolated;
  finding.first_seen = slowed->from;
  finding.last_seen = slowed->until;
  return loss;
}

void Explain(Finding& finding, const WorkerCause& cause) {
  const std::size_t second_sentence = finding.message.find(". ", finding.message.find(kEndOfSlowdown));
  if (second_sentence != std::string::npos) {
    finding.evidence.insert(finding.evidence.begin(), finding.message.substr(second_sentence + 2));
    finding.message.resize(second_sentence + 1);
  }
  finding.message += (cause.lined_up ? " The slow worker: " : " This is consistent with: ") + cause.sentence;
  if (cause.gpu.index) finding.gpu = cause.gpu;
  finding.cause = cause.cause;
  finding.action = ActionFor(cause, finding.host);
}

// What the symptom cost outside this job stays.
void Absorb(Finding& finding, const Finding& symptom, const std::optional<Period>& slowed) {
  std::ranges::copy_if(symptom.evidence, std::back_inserter(finding.evidence),
                       [](const std::string& line) { return !line.starts_with("The cost"); });
  std::ranges::copy(symptom.job_ids, std::back_inserter(finding.job_ids));
  finding.severity = std::max(finding.severity, symptom.severity);
  const auto seen = PeriodOf(symptom);
  const bool is_clock_loss = symptom.job_ids.empty() && seen && slowed && seen->Hours() > 0;
  const double outside_share = is_clock_loss ? 1 - seen->Within(*slowed).Hours() / seen->Hours() : 1;
  if (symptom.gpu_hours_lost && outside_share > 0) {
    finding.gpu_hours_lost = finding.gpu_hours_lost.value_or(0) + *symptom.gpu_hours_lost * outside_share;
    if (symptom.basis == Basis::kExtrapolated) finding.basis = Basis::kExtrapolated;
  }
}

// The ranks that the first cause names, or else all.
std::vector<Seat> SuspectSeats(const JobAnalysis& traced, const Allocation* run, const JobTable& table) {
  const std::vector<int>& named = traced.causes.front().ranks;
  std::vector<Seat> seats;
  for (const stragglers::Worker& worker : traced.workers) {
    if (!named.empty() && std::ranges::count(named, worker.rank) == 0) continue;
    if (auto seat = FindSeat(traced, worker.rank, run, table)) seats.push_back(std::move(*seat));
  }
  return seats;
}

// Puts the finding on its worker's host and GPU, and looks among the other findings for what slowed it.
std::optional<WorkerCause> PlaceAndFindCause(Finding& finding, const JobAnalysis& traced, const Allocation* run,
                                             const Evidence& evidence, const FleetIndex& fleet,
                                             const std::vector<Finding>& findings) {
  const JobTable& table = evidence.records.jobs;
  if (finding.kind != "slow_job") {
    if (traced.causes.empty() || traced.causes.front().ranks.empty()) return std::nullopt;
    const auto seat = FindSeat(traced, traced.causes.front().ranks.front(), run, table);
    if (!seat) return std::nullopt;
    finding.host = seat->host;
    finding.gpu = seat->gpus.size() == 1 ? GpuIdentity{.index = seat->gpus.front()} : GpuIdentity();
    fleet.Complete(finding);
    if (!seat->how.empty()) finding.evidence.push_back(seat->how);
    if (finding.kind != "slow_worker" || finding.cause == "host") return std::nullopt;
    return FindWorkerCause(*seat, PeriodOf(finding), findings, fleet);
  }
  if (finding.cause != "slow_link") {
    if (finding.cause != "unknown") finding.cause = finding.cause == "slow_host" ? "host" : "workload";
    return std::nullopt;
  }
  finding.cause = "hardware";
  auto cause = FindFaultyLink(SuspectSeats(traced, run, table), PeriodOf(finding), findings, evidence);
  if (cause && cause->finding) {
    finding.kind = "slow_worker";
    finding.host = findings[*cause->finding].host;
  }
  return cause;
}

void JoinJob(std::size_t index, const JobAnalysis& traced, const Evidence& evidence, const FleetIndex& fleet,
             Diagnosis& diagnosis) {
  std::vector<Finding>& findings = diagnosis.findings;
  Finding& finding = findings[index];
  const JobTable& table = evidence.records.jobs;
  const Allocation* run = FindRun(traced, table);
  if (run != nullptr) {
    finding.job_ids = {run->id};
    if (finding.message.starts_with("Job " + traced.name)) finding.message.replace(4, traced.name.size(), run->id);
  } else if (finding.message.starts_with("Job job-")) {
    finding.message.erase(4, 4);
  }
  const std::optional<WorkerCause> cause = PlaceAndFindCause(finding, traced, run, evidence, fleet, findings);
  if (cause) Explain(finding, *cause);

  const Finding* symptom = cause && cause->finding ? &findings[*cause->finding] : nullptr;
  const std::optional<Period> slowed = SlowedPeriod(run, symptom);
  diagnosis.traced_losses.push_back(Extrapolate(finding, traced, slowed, KilledShare(run, evidence)));
  if (symptom != nullptr) {
    Absorb(finding, *symptom, slowed);
    findings.erase(findings.begin() + static_cast<std::ptrdiff_t>(*cause->finding));
  }
  if (run != nullptr && slowed) DiscountGpuLosses(*run, table, *slowed, findings);
}

}  // namespace

void JoinSlowWorkers(const Evidence& evidence, const FleetIndex& fleet, Diagnosis& diagnosis) {
  std::vector<const JobAnalysis*> joined;
  for (const JobAnalysis& traced : evidence.traced_jobs) {
    // A flight recorder dump beside a profiler trace describes the same job, and has no cost.
    const auto finding = std::ranges::find_if(diagnosis.findings, [&](const Finding& candidate) {
      return candidate.subject == traced.name || candidate.subject.starts_with(traced.name + "/rank");
    });
    const bool repeated = std::ranges::count(joined, traced.name, &JobAnalysis::name) > 0;
    if (finding == diagnosis.findings.end() || repeated ||
        (traced.verdict != stragglers::Verdict::kStraggling && !traced.hang))
      continue;
    joined.push_back(&traced);
    JoinJob(static_cast<std::size_t>(finding - diagnosis.findings.begin()), traced, evidence, fleet, diagnosis);
  }
}

}  // namespace gputriage::diagnose
