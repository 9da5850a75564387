#include "diagnose/join/slow_workers.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "diagnose/jobs/run_match.h"
#include "diagnose/join/worker_cause.h"
#include "diagnose/straggler_findings.h"

namespace gputriage::diagnose {
namespace {

using stragglers::JobAnalysis;

Remedy RemedyForWorker(Cause cause) {
  if (cause == Cause::kHeat) return Remedy::kMendGpuCooling;
  if (cause == Cause::kPowerCap) return Remedy::kRaisePowerLimit;
  return cause == Cause::kClock ? Remedy::kResetClocks : Remedy::kDiagnoseLinks;
}

class TracedJobJoiner {
 public:
  TracedJobJoiner(const Evidence& evidence, const ledger::Cluster& cluster, const JobAnalysis& traced, Finding finding)
      : evidence_(evidence),
        cluster_(cluster),
        traced_(traced),
        run_(FindRun(traced, evidence.records.jobs)),
        finding_(std::move(finding)) {}

  void JoinInto(std::vector<Finding>& findings) && {
    if (run_ != nullptr) finding_.job_ids = {Slow().job = run_->id};
    const std::optional<WorkerCause> cause =
        finding_.kind == Kind::kSlowJob ? ExplainJob(findings) : PlaceWorker(findings);
    if (cause) {
      if (cause->gpu.index) finding_.gpu = cause->gpu;
      finding_.cause = cause->cause;
      finding_.remedy = RemedyForWorker(cause->cause);
      Slow().clock = cause->clock;
      Slow().is_lined_up = cause->lined_up;
    }
    const auto symptom =
        cause && cause->finding ? findings.begin() + static_cast<std::ptrdiff_t>(*cause->finding) : findings.end();
    ClaimSlowedTime(SlowedTime(symptom != findings.end() ? &*symptom : nullptr));
    if (symptom != findings.end()) {
      finding_.severity = std::max(finding_.severity, symptom->severity);
      const std::optional<Resolution> resolution = symptom->resolution;
      const double at_stake = std::max(finding_.gpus_at_stake, symptom->gpus_at_stake);
      finding_.Absorb(std::move(*symptom));
      findings.erase(symptom);
      finding_.gpus_at_stake = at_stake;
      if (resolution) finding_.Resolve(*resolution);
    }
    if (finding_.cause == Cause::kWorkload && run_ != nullptr && run_->end) finding_.Resolve(Resolution::kJobEnded);
    findings.push_back(std::move(finding_));
  }

 private:
  SlowJob& Slow() { return std::get<SlowJob>(finding_.symptom); }

  std::optional<WorkerCause> PlaceWorker(const std::vector<Finding>& findings) {
    const auto seat = Slow().rank ? FindSeat(traced_, *Slow().rank, run_, evidence_.records.jobs) : std::nullopt;
    if (!seat) return std::nullopt;
    const ledger::Machine* machine = cluster_.Named(seat->host);
    finding_.host = machine != nullptr ? machine->name : seat->host;
    finding_.gpu = seat->gpus.size() == 1 ? GpuIdentity{.index = seat->gpus.front()} : GpuIdentity();
    if (const auto device = machine != nullptr && finding_.gpu.index ? machine->FindGpu(finding_.gpu) : std::nullopt)
      finding_.gpu = machine->Track().devices[*device].identity;
    if (seat->by_node_list) Slow().placed = SlowJob::Placed::kByNodeList;
    if (finding_.kind != Kind::kSlowWorker || finding_.cause == Cause::kHost) return std::nullopt;
    return FindWorkerCause(*seat, finding_.Seen(), findings, cluster_);
  }

  std::optional<WorkerCause> ExplainJob(const std::vector<Finding>& findings) {
    finding_.stated_cause.clear();
    if (traced_.causes.empty()) return std::nullopt;
    const stragglers::Cause& first = traced_.causes.front();
    const bool by_link = first.kind == stragglers::CauseKind::kSlowLink;
    finding_.cause = by_link                                             ? Cause::kHardware
                     : first.kind == stragglers::CauseKind::kSingleStall ? Cause::kUnknown
                     : first.kind == stragglers::CauseKind::kSlowHost    ? Cause::kHost
                                                                         : Cause::kWorkload;
    if (!by_link) return std::nullopt;
    std::vector<WorkerSeat> suspects;
    for (const stragglers::Worker& worker : traced_.workers) {
      if (!first.ranks.empty() && std::ranges::count(first.ranks, worker.rank) == 0) continue;
      if (auto seat = FindSeat(traced_, worker.rank, run_, evidence_.records.jobs))
        suspects.push_back(std::move(*seat));
    }
    auto cause = FindFaultyLink(suspects, finding_.Seen(), findings, evidence_);
    if (cause && cause->finding) {
      finding_.kind = Kind::kSlowWorker;
      finding_.host = findings[*cause->finding].host;
    }
    return cause;
  }

  // While both the job and the symptom lasted, as far as either is known.
  std::vector<Interval> SlowedTime(const Finding* symptom) const {
    const std::optional<Interval> running = run_ != nullptr ? ledger::RunOf(*run_) : std::nullopt;
    std::vector<Interval> slowed;
    if (symptom != nullptr && symptom->Seen() && IsLoggedFault(*symptom)) {
      // A fault's lines mark when the damage began, not how long it lasted.
      if (running) slowed = {{*symptom->first_seen, running->until}};
    } else if (symptom != nullptr && symptom->Seen()) {
      for (const Claim& claim : symptom->claims) slowed.push_back(claim.when);
      slowed = slowed.empty() ? std::vector{*symptom->Seen()} : Unite(std::move(slowed), kNsPerHour / 6);
    } else if (running) {
      slowed = {*running};
    }
    for (Interval& when : slowed) when = when.Within(running.value_or(when));
    std::erase_if(slowed, std::mem_fn(&Interval::Empty));
    return slowed;
  }

  // By its record, or else by a trace that places every GPU of the job.
  std::vector<Claim> HeldGpus() const {
    if (run_ != nullptr && run_->gpus > 0 && cluster_.jobs_span)
      return {{.run = static_cast<std::uint32_t>(run_ - evidence_.records.jobs.jobs.data())}};
    std::vector<Claim> held;
    for (const stragglers::Worker& worker : traced_.workers) {
      const std::optional<WorkerSeat> seat = FindSeat(traced_, worker.rank, nullptr, {});
      const std::optional<std::uint32_t> number = seat ? cluster_.Find(seat->host) : std::nullopt;
      for (std::size_t i = 0; number && i < seat->gpus.size(); ++i) {
        const ledger::Machine& machine = cluster_.machines[*number];
        if (const auto device = machine.FindGpu({.index = seat->gpus[i]}))
          held.push_back({.machine = number, .slot = machine.slots.of_device[*device]});
      }
    }
    return std::ssize(held) == traced_.gpu_count ? held : std::vector<Claim>();
  }

  void ClaimSlowedTime(const std::vector<Interval>& slowed) {
    double slowed_s = 0;
    for (const Interval& when : slowed) slowed_s += when.DurationS();
    if (!Slow().traced_gpu_hours || slowed_s <= traced_.traced_s) return;
    Slow().extrapolated_s = slowed_s;
    finding_.SetSeen(slowed.front().Spanning(slowed.back()));
    finding_.basis = Basis::kExtrapolated;
    for (const Claim& held : HeldGpus()) {
      for (const Interval& when : slowed)
        finding_.claims.push_back(
            {LedgerLine::kSlowed, when, 1 - 1 / Slow().slowdown.value_or(1), held.machine, held.slot, held.run, true});
    }
    finding_.gpu_hours_lost.reset();
    if (finding_.claims.empty()) finding_.gpu_hours_lost = finding_.gpus_at_stake * slowed_s / kSecondsPerHour;
  }

  const Evidence& evidence_;
  const ledger::Cluster& cluster_;
  const JobAnalysis& traced_;
  const Allocation* run_;
  Finding finding_;
};

}  // namespace

Check CheckTracedJobs(const Evidence& evidence, const ledger::Cluster& cluster, std::vector<Finding>& findings) {
  for (const JobAnalysis& traced : evidence.traced_jobs) {
    if (auto finding = StragglerFinding(traced))
      TracedJobJoiner(evidence, cluster, traced, std::move(*finding)).JoinInto(findings);
  }
  return StragglerCheck(evidence.traced_jobs);
}

}  // namespace gputriage::diagnose
