#include "diagnose/straggler_findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "base/text.h"

namespace gputriage::diagnose {
namespace {

using stragglers::CauseKind;
using stragglers::JobAnalysis;

constexpr double kCriticalSlowdown = 1.5;

void PlaceOnRank(Finding& finding, SlowJob& slow, const JobAnalysis& job, int rank) {
  slow.rank = rank;
  const auto worker = std::ranges::find(job.workers, rank, &stragglers::Worker::rank);
  if (worker == job.workers.end() || worker->host.empty()) return;
  finding.host = worker->host;
  finding.gpu = worker->gpu;
  slow.placed = job.placed_by_map ? SlowJob::Placed::kByTable : SlowJob::Placed::kByTrace;
}

void AddSlowdown(Finding& finding, SlowJob& slow, const JobAnalysis& job, const stragglers::Cause& cause) {
  const bool blames_worker = !cause.ranks.empty() && cause.kind <= CauseKind::kSlowHost;
  finding.kind = blames_worker ? Kind::kSlowWorker : Kind::kSlowJob;
  if (blames_worker) {
    finding.cause = cause.kind == CauseKind::kSlowHost ? Cause::kHost : Cause::kUnknown;
    finding.stated_cause.clear();
    PlaceOnRank(finding, slow, job, cause.ranks.front());
  }
  for (std::size_t i = 1; i < job.causes.size(); ++i) slow.other_verdicts.push_back(job.causes[i].message);
  if (!blames_worker) slow.predicted_speedup = cause.speedup;
  if (cause.kind == CauseKind::kSingleStall) PlaceOnRank(finding, slow, job, cause.ranks.front());
  slow.slowdown = job.StatedSlowdown();
  if (slow.slowdown >= kCriticalSlowdown && cause.kind != CauseKind::kDataLoader)
    finding.severity = Severity::kCritical;
  if (!slow.slowdown || job.method == stragglers::Method::kBarrierReplay) return;  // a CPU job
  finding.gpus_at_stake = job.gpu_count * (1 - 1 / *slow.slowdown);
  finding.gpu_hours_lost = slow.traced_gpu_hours = finding.gpus_at_stake * job.traced_s / kSecondsPerHour;
}

}  // namespace

std::optional<Finding> StragglerFinding(const JobAnalysis& job) {
  if (job.verdict != stragglers::Verdict::kStraggling && !job.hang) return std::nullopt;
  const stragglers::Cause cause = job.causes.empty() ? stragglers::Cause() : job.causes.front();
  Finding finding{.kind = Kind::kHungCollective,
                  .severity = job.hang ? Severity::kCritical : Severity::kWarning,
                  .cause = Cause::kUnknown,
                  .stated_cause = job.causes.empty() ? "" : std::string(Name(cause.kind)),
                  .subject = job.name,
                  .job_ids = {job.name},
                  .first_seen = job.start,
                  .last_seen = job.end};
  SlowJob slow{
      .job = job.name, .verdict = cause.message, .grounds = cause.evidence, .fix = cause.fix, .traced_s = job.traced_s};
  if (!job.hang) {
    AddSlowdown(finding, slow, job, cause);
  } else if (!job.hang->absent_ranks.empty()) {
    PlaceOnRank(finding, slow, job, job.hang->absent_ranks.front());
  }
  finding.symptom = std::move(slow);
  return finding;
}

Check StragglerCheck(const std::vector<JobAnalysis>& jobs) {
  Check check{.name = "stragglers"};
  std::vector<std::string> unclear;
  for (const JobAnalysis& job : jobs) {
    if (job.verdict == stragglers::Verdict::kStraggling || job.hang) {
      check.status = CheckStatus::kFound;
    } else if (job.verdict == stragglers::Verdict::kInconclusive) {
      unclear.push_back(job.name + ": " + job.why_inconclusive);
    } else if (check.status == CheckStatus::kNotChecked) {
      check.status = CheckStatus::kPassed;
    }
  }
  check.detail =
      jobs.empty() ? "It needs a PyTorch profiler trace of a few steps from every rank of a job."
                   : fmt::format("Examined {} of {}.", jobs.size() - unclear.size(), Count(jobs.size(), "traced job"));
  if (!unclear.empty()) check.detail += " " + ListSome(unclear, 2);
  return check;
}

Check CheckStragglers(const std::vector<JobAnalysis>& jobs, std::vector<Finding>& findings) {
  for (const JobAnalysis& job : jobs) {
    if (auto finding = StragglerFinding(job)) findings.push_back(std::move(*finding));
  }
  return StragglerCheck(jobs);
}

}  // namespace gputriage::diagnose
