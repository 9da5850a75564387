#include "diagnose/outputs/outputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "base/text.h"
#include "diagnose/faults/fault_findings.h"
#include "diagnose/outputs/coincidence.h"
#include "diagnose/outputs/first_cause.h"
#include "diagnose/outputs/repeated_failures.h"
#include "diagnose/outputs/step_times.h"
#include "model/output_signatures.h"

namespace gputriage::diagnose {
namespace {

// Clocks differ, and a GPU is polled only now and then.
constexpr TimeNs kCoincidesWithinNs = kNsPerHour / 12;

bool IsTheSites(Cause cause) {
  return cause == Cause::kHardware || cause == Cause::kNetwork || cause == Cause::kSoftware || cause == Cause::kHost;
}

// For how long a job that the scheduler ended had logged no step, if that was far too long.
double SilenceBeforeEndS(const Progress& progress, const OutputLine& ending) {
  constexpr double kLeastSilenceS = 1800;
  if (progress.steps.size() < 3 || !progress.last || !progress.last->time || !ending.time) return 0;
  const double longest_s = std::ranges::max(progress.steps, {}, &StepTime::TotalS).TotalS();
  const double silent_s = ToSeconds(*ending.time - *progress.last->time);
  return silent_s > std::max(kLeastSilenceS, 5 * longest_s) ? silent_s : 0;
}

// The node's own finding then says whose fault it was, and where.
void Adopt(std::vector<Finding> coinciding, Finding& finding) {
  finding.coinciding = std::move(coinciding);
  if (finding.coinciding.empty()) return;
  const Finding& first = finding.coinciding.front();
  if (first.cause != Cause::kNone) finding.cause = first.cause;
  finding.host = first.host;
  finding.gpu = first.gpu;
}

class OutputJudge {
 public:
  OutputJudge(const Evidence& evidence, const ledger::Cluster& cluster, const std::vector<Finding>& findings)
      : evidence_(evidence), cluster_(cluster), onsets_(cluster, findings) {
    for (const faults::KilledJob& killed : evidence.faults.killed_jobs) killed_.insert(killed.job);
  }

  std::optional<Finding> Failure(const JobAccount& job) const {
    std::optional<JobFailure> failure = FirstCauseOf(job);
    if (!failure) return std::nullopt;
    const Allocation* record = job.Record();
    const OutputSignature& signature = OutputSignatures()[failure->signature];
    // A script may end well after its training has died, but an exception in a job that did may have been caught.
    if (record != nullptr && signature.weight >= Weight::kException && signature.weight != Weight::kTimeout &&
        (record->state == "COMPLETED" || record->state == "RUNNING"))
      return std::nullopt;
    Finding finding = job.Start(Kind::kJobFailed);
    finding.cause = failure->suspicion == JobFailure::Suspicion::kElsewhere ? Cause::kProgram : signature.cause;
    if (signature.weight == Weight::kEnding)
      failure->waited_s = SilenceBeforeEndS(job.Output().progress, failure->line);
    if (signature.weight == Weight::kEnding && failure->waited_s > 0) finding.cause = Cause::kUnknown;
    std::optional<TimeNs> failed = job.Dated(failure->line.time);
    if (!failed && record != nullptr)
      failed = faults::FailureTime(*record) ? faults::FailureTime(*record) : record->end;
    const std::optional<TimeNs> stopped =
        failed ? std::optional(*failed - FromSeconds(failure->waited_s)) : std::nullopt;
    if (failed) finding.SetSeen({*stopped, *failed});

    failure->is_killed_by_fault = job.Run() && killed_.contains(*job.Run());
    Place(job, *failure, finding);
    const bool needs_no_other_reason = signature.retry == Retry::kFailsAgain || finding.cause == Cause::kScheduler;
    if (stopped && (!needs_no_other_reason || failure->is_killed_by_fault))
      Adopt(onsets_.OfStops(job.Hosts(), Interval{*stopped, *stopped}.Widened(kCoincidesWithinNs)), finding);
    if (failure->is_killed_by_fault && finding.coinciding.empty()) finding.cause = Cause::kHardware;
    Price(job, stopped, *failure, finding);
    // What the node needs is in its own finding.
    if (failure->is_killed_by_fault || !finding.coinciding.empty() ||
        (!IsTheSites(finding.cause) && finding.cause != Cause::kUnknown)) {
      finding.Resolve(Resolution::kJobEnded);
    } else if (failed && HasRunWellSince(finding.host, *failed)) {
      finding.Resolve(Resolution::kRanWell);
    }
    // With no node to suspect, nothing speaks against the machine.
    if (finding.cause == Cause::kUnknown && finding.host.empty()) finding.severity = Severity::kInfo;
    finding.remedy = Remedy::kStated;
    finding.symptom = std::move(*failure);
    return finding;
  }

  std::optional<Finding> Slowdown(const JobAccount& job) const {
    const std::span<const StepTime> steps = job.Output().progress.steps;
    std::optional<SlowStretch> slow = FindSlowerSteps(steps);
    if (!slow) return std::nullopt;
    Finding finding = job.Start(Kind::kSlowJob);
    finding.cause = Cause::kUnknown;
    slow->steps.job = finding.subject;
    finding.subject += "/steps";
    const std::optional<TimeNs> until = EndOfLine(job, slow->end - 1);
    const double share = 1 - slow->steps.before_s / slow->steps.after_s;
    const double spanned_s = TotalS(steps.subspan(slow->first, slow->end - slow->first));
    job.Charge(LedgerLine::kSlowed, until, spanned_s, share * slow->steps.duration_s / spanned_s, finding);
    if (until) {
      const TimeNs since = *until - FromSeconds(spanned_s);
      finding.SetSeen({since, *until});
      const TimeNs slack_ns = kCoincidesWithinNs + FromSeconds(steps[slow->first].TotalS());
      Adopt(onsets_.OfSlowdowns(job.Hosts(), Interval{since, since}.Widened(slack_ns)), finding);
    }
    if (slow->steps.recovered_step) {
      finding.Resolve(Resolution::kWorkResumed);
    } else if (!finding.coinciding.empty() && finding.coinciding.front().resolution) {
      finding.Resolve(*finding.coinciding.front().resolution);
    }
    finding.symptom = std::move(slow->steps);
    return finding;
  }

  static std::optional<Finding> Stalls(const JobAccount& job) {
    constexpr double kNotableShare = 0.1;
    const std::span<const StepTime> steps = job.Output().progress.steps;
    std::optional<PeriodicStalls> stalls = FindPeriodicStalls(steps);
    if (!stalls) return std::nullopt;
    Finding finding = job.Start(Kind::kSlowJob);
    finding.cause = Cause::kWorkload;
    stalls->job = finding.subject;
    finding.subject += "/stalls";
    if (stalls->share < kNotableShare) finding.severity = Severity::kInfo;
    const std::optional<TimeNs> until = EndOfLine(job, steps.size() - 1);
    const double spanned_s = TotalS(steps.subspan(1));
    if (until) finding.SetSeen({*until - FromSeconds(spanned_s), *until});
    job.Charge(LedgerLine::kSlowed, until, spanned_s, stalls->share, finding);
    if (job.Record() != nullptr && job.Record()->end) finding.Resolve(Resolution::kJobEnded);
    finding.remedy = Remedy::kStated;
    finding.symptom = std::move(*stalls);
    return finding;
  }

 private:
  // By the line's own date, or else counted back from the job's end.
  static std::optional<TimeNs> EndOfLine(const JobAccount& job, std::size_t line) {
    const std::span<const StepTime> steps = job.Output().progress.steps;
    if (const auto dated = job.Dated(steps[line].time)) return dated;
    const std::optional<Interval> run = job.Record() != nullptr ? ledger::RunOf(*job.Record()) : std::nullopt;
    if (!run) return std::nullopt;
    return run->until - FromSeconds(std::min(run->DurationS(), TotalS(steps.subspan(line + 1))));
  }

  void Place(const JobAccount& job, JobFailure& failure, Finding& finding) const {
    const bool is_the_sites = IsTheSites(finding.cause) || failure.is_killed_by_fault;
    if (is_the_sites && failure.seat.host.empty() && job.Record() != nullptr && job.Record()->nodes.size() == 1)
      failure.seat.host = job.HostOfNode(0);
    if (!is_the_sites && failure.suspects.empty()) return;
    finding.host = NodeCalled(cluster_, failure.seat.host);
    finding.gpu = failure.seat.gpu;
    // In a container the GPUs are numbered afresh, so the address counts.
    const ledger::Machine* machine = cluster_.Named(finding.host);
    if (const auto device =
            machine != nullptr && !finding.gpu.pci.empty() ? machine->FindGpu(finding.gpu) : std::nullopt)
      finding.gpu = machine->Track().devices[*device].identity;
  }

  static void Price(const JobAccount& job, std::optional<TimeNs> stopped, JobFailure& failure, Finding& finding) {
    const Progress& progress = job.Output().progress;
    if (progress.checkpoint) {
      failure.checkpoint_step = progress.checkpoint->step;
      failure.unsaved_s =
          stopped ? ToSeconds(*stopped - job.LastCheckpoint(*stopped).value_or(*stopped)) : progress.unsaved_s;
    }
    if (failure.is_killed_by_fault) return;  // the fault has the cost
    const Allocation* record = job.Record();
    if (failure.waited_s > 0) {
      // The job hangs on until it ends.
      const bool has_end = stopped && record != nullptr && record->end;
      job.Charge(LedgerLine::kHung, has_end ? record->end : finding.last_seen,
                 has_end ? ToSeconds(*record->end - *stopped) : failure.waited_s, 1, finding);
    }
    if (!IsTheSites(finding.cause)) return;
    if (progress.checkpoint) {
      job.Charge(LedgerLine::kLost, stopped, failure.unsaved_s, 1, finding);
    } else if (stopped && record != nullptr && record->start) {
      job.Charge(LedgerLine::kLost, stopped, ToSeconds(*stopped - *record->start), 1, finding);
      finding.basis = Basis::kUpperBound;
    }
  }

  bool HasRunWellSince(const std::string& host, TimeNs time) const {
    const ledger::Machine* machine = cluster_.Named(host);
    if (machine == nullptr) return false;
    double proven_s = 0;
    for (auto stay = machine->stays.rbegin(); stay != machine->stays.rend() && stay->when.from > time; ++stay) {
      if (stay->gpus >= machine->slot_count && evidence_.records.jobs.jobs[stay->run].state == "COMPLETED")
        proven_s += stay->when.DurationS();
      if (proven_s >= kSecondsPerDay) return true;
    }
    return false;
  }

  const Evidence& evidence_;
  const ledger::Cluster& cluster_;
  Onsets onsets_;
  std::set<std::size_t> killed_;
};

// An error that the job may or may not have lived through, where no record says which.
const OutputLine* DoubtIn(const JobAccount& job) {
  const std::vector<OutputError>& errors = job.Output().errors;
  const Allocation* record = job.Record();
  if (errors.empty() || (record != nullptr && !record->state.empty())) return nullptr;
  return &std::ranges::min_element(errors, {}, [](const OutputError& error) {
            return OutputSignatures()[error.signature].weight;
          })->first;
}

Check CheckOfOutputs(std::size_t outputs, std::size_t failed, bool has_findings,
                     const std::vector<const OutputLine*>& doubts) {
  constexpr std::size_t kMostQuotedBytes = 300;
  std::vector<std::string> sentences;
  if (failed > 0) {
    sentences.push_back(fmt::format("{} of {} end in a failure.", failed, Count(outputs, "output")));
  } else if (doubts.size() < outputs) {
    sentences.push_back(fmt::format("There was no failure found in {}.",
                                    outputs == 1 ? "it" : Count(outputs - doubts.size(), "output")));
  }
  Check check{"job_output", has_findings              ? CheckStatus::kFound
                            : doubts.size() < outputs ? CheckStatus::kPassed
                                                      : CheckStatus::kNotChecked};
  if (!doubts.empty()) {
    const OutputLine& line = *doubts.front();
    sentences.push_back(fmt::format(
        "Line {} of {} says \"{}\". The job may have lived through that, and its record would tell.{}", line.number,
        Printable(line.file), Printable(line.text.substr(0, kMostQuotedBytes)),
        doubts.size() > 1 ? fmt::format(" The same holds for {}.", Count(doubts.size() - 1, "other output")) : ""));
    check.collect = kCollectJobRecords;
  }
  check.detail = Join(sentences, " ");
  return check;
}

}  // namespace

std::vector<Check> CheckJobOutputs(const Evidence& evidence, const ledger::Cluster& cluster,
                                   std::vector<Finding>& findings) {
  const std::vector<JobOutput>& outputs = evidence.records.outputs;
  if (outputs.empty()) return {};
  const JobTable& table = evidence.records.jobs;
  std::vector<std::optional<std::uint32_t>> runs(outputs.size());
  for (std::uint32_t run = 0; run < table.jobs.size(); ++run) {
    if (const auto output = table.jobs[run].output) runs[*output] = run;
  }
  const OutputJudge judge(evidence, cluster, findings);
  std::vector<Finding> failures;
  std::vector<Finding> found;
  std::vector<const OutputLine*> doubts;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const JobAccount job(outputs[i], table, runs[i]);
    if (auto failure = judge.Failure(job)) {
      failures.push_back(std::move(*failure));
    } else if (const OutputLine* doubt = DoubtIn(job)) {
      doubts.push_back(doubt);
    }
    if (auto slowdown = judge.Slowdown(job)) found.push_back(std::move(*slowdown));
    if (auto stalls = OutputJudge::Stalls(job)) found.push_back(std::move(*stalls));
  }
  const std::size_t failed = failures.size();
  AddFailures(std::move(failures), outputs, cluster, found);
  const Check check = CheckOfOutputs(outputs.size(), failed, !found.empty(), doubts);
  std::ranges::move(found, std::back_inserter(findings));
  return {check};
}

}  // namespace gputriage::diagnose
