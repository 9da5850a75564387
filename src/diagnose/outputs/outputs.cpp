#include "diagnose/outputs/outputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "model/output_signatures.h"

namespace gputriage::diagnose {
namespace {

constexpr std::size_t kFailuresThatCondemn = 3;

class OutputJudge {
 public:
  OutputJudge(const Evidence& evidence, const ledger::Cluster& cluster) : evidence_(evidence), cluster_(cluster) {
    const std::vector<Allocation>& jobs = evidence.records.jobs.jobs;
    for (std::uint32_t run = 0; run < jobs.size(); ++run) {
      // A requeued job writes its output afresh.
      for (const std::string_view id : {std::string_view(jobs[run].id), std::string_view(jobs[run].raw_id)}) {
        std::uint32_t& latest = runs_.try_emplace(id, run).first->second;
        if (jobs[run].start > jobs[latest].start) latest = run;
      }
    }
    runs_.erase("");
    for (const faults::KilledJob& killed : evidence.faults.killed_jobs) killed_.insert(killed.job);
  }

  std::optional<Finding> Failure(const JobOutput& output) const {
    std::optional<JobFailure> failure = FirstCauseOf(output);
    if (!failure) return std::nullopt;
    const auto [job, run] = RecordOf(output);
    const OutputSignature& signature = OutputSignatures()[failure->signature];
    // A script may end well after its training has died, but an exception in a job that did may have been caught.
    if (job != nullptr && signature.weight >= Weight::kException && signature.weight != Weight::kTimeout &&
        (job->state == "COMPLETED" || job->state == "RUNNING"))
      return std::nullopt;
    failure->is_killed_by_fault = job != nullptr && killed_.contains(run);
    Finding finding = Start(Kind::kJobFailed, output, job);
    finding.cause = failure->suspicion == JobFailure::Suspicion::kElsewhere ? Cause::kProgram : signature.cause;
    if (failure->is_killed_by_fault) finding.cause = Cause::kHardware;
    const bool is_the_sites =
        finding.cause == Cause::kHardware || finding.cause == Cause::kNetwork || finding.cause == Cause::kSoftware;
    if (is_the_sites && failure->seat.host.empty() && job != nullptr && job->nodes.size() == 1)
      failure->seat.host = evidence_.records.jobs.hosts[job->nodes[0]];
    if (is_the_sites || !failure->suspects.empty()) {
      const ledger::Machine* machine = cluster_.Named(failure->seat.host);
      finding.host = machine != nullptr ? machine->name : Printable(failure->seat.host);
      finding.gpu = failure->seat.gpu;
    }
    // The fault's own finding has the cost, and says what to do with the node.
    if (failure->is_killed_by_fault || (!is_the_sites && finding.cause != Cause::kUnknown)) {
      finding.Resolve(Resolution::kJobEnded);
    } else if (job != nullptr) {
      ClaimAndFollow(*job, run, *failure, is_the_sites, finding);
    }
    // With nobody to suspect, nothing speaks against the machine.
    if (finding.cause == Cause::kUnknown && failure->suspects.empty()) finding.severity = Severity::kInfo;
    finding.remedy = Remedy::kStated;
    finding.symptom = std::move(*failure);
    return finding;
  }

  std::optional<Finding> Slowdown(const JobOutput& output) const {
    std::optional<SlowerSteps> slower = FindSlowerSteps(output.steps);
    if (!slower) return std::nullopt;
    const auto [job, run] = RecordOf(output);
    Finding finding = Start(Kind::kSlowJob, output, job);
    finding.cause = Cause::kUnknown;
    slower->job = finding.subject;
    finding.subject += "/steps";
    if (const auto period = job != nullptr ? ledger::RunOf(*job) : std::nullopt) {
      // Counted back from the job's end, since the lines' own clock has no zone.
      const Interval when{period->until - FromSeconds(std::min(slower->duration_s, period->DurationS())),
                          period->until};
      finding.SetSeen(when);
      finding.claims.push_back(
          {.when = when, .share = 1 - slower->before_s / slower->after_s, .run = run, .is_traced = true});
      finding.basis = Basis::kExtrapolated;
    }
    finding.symptom = std::move(*slower);
    return finding;
  }

 private:
  // The job's record and its index. The record is null where none was given.
  std::pair<const Allocation*, std::uint32_t> RecordOf(const JobOutput& output) const {
    const auto run = runs_.find(output.job_id);
    if (run == runs_.end()) return {nullptr, 0};
    return {&evidence_.records.jobs.jobs[run->second], run->second};
  }

  static Finding Start(Kind kind, const JobOutput& output, const Allocation* job) {
    Finding finding{.kind = kind,
                    .severity = Severity::kWarning,
                    .subject = job != nullptr          ? job->id
                               : output.job_id.empty() ? output.file
                                                       : output.job_id};
    if (!output.job_id.empty()) finding.job_ids = {finding.subject};
    if (job != nullptr && !job->Owner().empty()) finding.owner = job->Owner();
    if (job != nullptr && job->end) finding.SetSeen({*job->end, *job->end});
    return finding;
  }

  void ClaimAndFollow(const Allocation& job, std::uint32_t run, const JobFailure& failure, bool is_the_sites,
                      Finding& finding) const {
    if (!job.start || !job.end) return;
    const TimeNs stalled = std::max(*job.start, *job.end - FromSeconds(failure.waited_s));
    if (stalled < *job.end)
      finding.claims.push_back({.line = LedgerLine::kHung, .when = {stalled, *job.end}, .run = run});
    if (is_the_sites) finding.claims.push_back({.line = LedgerLine::kLost, .when = {*job.start, stalled}, .run = run});
    finding.basis = is_the_sites ? Basis::kUpperBound : Basis::kExtrapolated;
    const ledger::Machine* machine = cluster_.Named(finding.host);
    if (machine == nullptr) return;
    double proven_s = 0;
    for (const ledger::Stay& stay : machine->stays) {
      if (stay.when.from > *job.end && stay.gpus >= machine->slot_count &&
          evidence_.records.jobs.jobs[stay.run].state == "COMPLETED")
        proven_s += stay.when.DurationS();
    }
    if (proven_s >= kSecondsPerDay) finding.Resolve(Resolution::kRanWell);
  }

  const Evidence& evidence_;
  const ledger::Cluster& cluster_;
  std::map<std::string_view, std::uint32_t> runs_;
  std::set<std::size_t> killed_;
};

// Several jobs that one node killed in one way are that node's problem.
void AddFailures(std::vector<Finding> failures, std::vector<Finding>& findings) {
  std::map<std::tuple<std::string, std::size_t, State>, std::vector<Finding>> alike;
  for (Finding& failure : failures) {
    const auto key = std::tuple(failure.host, std::get<JobFailure>(failure.symptom).signature, failure.Status());
    (failure.host.empty() || failure.cause == Cause::kUnknown || failure.cause == Cause::kProgram ? findings
                                                                                                  : alike[key])
        .push_back(std::move(failure));
  }
  for (auto& [key, group] : alike) {
    if (group.size() < kFailuresThatCondemn) {
      std::ranges::move(group, std::back_inserter(findings));
      continue;
    }
    Finding joined = group.back();
    joined.claims.clear();
    joined.job_ids.clear();
    joined.owner.reset();
    joined.gpu = {};
    joined.subject = Name(joined.cause);
    std::get<JobFailure>(joined.symptom).jobs = group.size();
    if (!joined.resolution) {
      joined.severity = Severity::kCritical;
      joined.remedy = Remedy::kDrainAndExamine;
      joined.gpus_at_stake = 1;
    }
    for (Finding& part : group) {
      if (const auto seen = part.Seen()) joined.SetSeen(joined.Seen().value_or(*seen).Spanning(*seen));
      joined.Absorb(std::move(part));
    }
    joined.parts.clear();
    findings.push_back(std::move(joined));
  }
}

}  // namespace

std::vector<Check> CheckJobOutputs(const Evidence& evidence, const ledger::Cluster& cluster,
                                   std::vector<Finding>& findings) {
  const std::vector<JobOutput>& outputs = evidence.records.outputs;
  if (outputs.empty()) return {};
  const OutputJudge judge(evidence, cluster);
  const std::size_t before = findings.size();
  std::vector<Finding> failures;
  for (const JobOutput& output : outputs) {
    if (auto failure = judge.Failure(output)) failures.push_back(std::move(*failure));
    if (auto slowdown = judge.Slowdown(output)) findings.push_back(std::move(*slowdown));
  }
  const std::size_t failed = failures.size();
  AddFailures(std::move(failures), findings);
  return {{"job_output", findings.size() > before ? CheckStatus::kFound : CheckStatus::kPassed,
           failed == 0 ? fmt::format("No failure found in {}.", Count(outputs.size(), "output"))
                       : fmt::format("{} of {} end in a failure.", failed, Count(outputs.size(), "output"))}};
}

}  // namespace gputriage::diagnose
