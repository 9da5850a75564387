#include "diagnose/straggler_findings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace gputriage::diagnose {
namespace {

using stragglers::Cause;
using stragglers::CauseKind;
using stragglers::JobAnalysis;

constexpr double kCriticalSlowdown = 1.5;

void PlaceOnRank(Finding& finding, const JobAnalysis& job, int rank) {
  finding.subject += fmt::format("/rank{}", rank);
  const auto worker = std::ranges::find(job.workers, rank, &stragglers::Worker::rank);
  if (worker == job.workers.end() || worker->host.empty()) return;
  finding.host = worker->host;
  finding.gpu = worker->gpu;
  finding.evidence.push_back(fmt::format("By the {}, rank {} ran on {}{}.",
                                         job.placed_by_map ? "table of ranks" : "trace", rank, worker->host,
                                         worker->gpu.index ? " " + worker->gpu.Label() : ""));
}

Finding HangFinding(Finding finding, const JobAnalysis& job) {
  finding.kind = "hung_collective";
  finding.severity = Severity::kCritical;
  if (!job.hang->absent_ranks.empty()) PlaceOnRank(finding, job, job.hang->absent_ranks.front());
  return finding;
}

void AddCost(Finding& finding, const JobAnalysis& job, bool blames_worker) {
  // A worker is charged with what replacing it would gain, and a job with all of its unevenness.
  const auto slowdown = blames_worker && job.causes.front().speedup ? job.causes.front().speedup : job.slowdown;
  if (!slowdown) return;
  const double waste = 1 - 1 / *slowdown;
  finding.message =
      fmt::format("Job {} takes {:.2f} times as long{}. {}", job.name, *slowdown, kEndOfSlowdown, finding.message);
  if (*slowdown >= kCriticalSlowdown) finding.severity = Severity::kCritical;
  if (job.method == stragglers::Method::kBarrierReplay) return;  // a CPU job
  finding.gpu_hours_lost = job.gpu_count * job.traced_s * waste / kSecondsPerHour;
  finding.evidence.push_back(
      fmt::format("The cost covers the {} traced. If they are typical, each day of this job loses {} GPU-hours.",
                  FormatDuration(job.traced_s), WithThousands(job.gpu_count * 24 * waste)));
}

std::optional<Finding> StragglerFinding(const JobAnalysis& job) {
  if (job.verdict != stragglers::Verdict::kStraggling && !job.hang) return std::nullopt;
  const Cause unknown{.message = "No single cause explains it.",
                      .fix = "Look at the worker map and the slowdown by operation: gputriage stragglers --html."};
  const Cause& cause = job.causes.empty() ? unknown : job.causes.front();
  Finding finding{.severity = Severity::kWarning,
                  .subject = job.name,
                  .job_ids = {job.name},
                  .first_seen = job.start,
                  .last_seen = job.end,
                  .cause = job.causes.empty() ? "unknown" : std::string(Name(cause.kind)),
                  .message = cause.message,
                  .evidence = cause.evidence,
                  .action = cause.fix};
  if (job.hang) return HangFinding(std::move(finding), job);

  const bool blames_worker = !cause.ranks.empty() && cause.kind <= CauseKind::kSlowHost;
  finding.kind = blames_worker ? "slow_worker" : "slow_job";
  if (blames_worker) {
    finding.cause = cause.kind == CauseKind::kSlowHost ? "host" : "unknown";
    PlaceOnRank(finding, job, cause.ranks.front());
  }
  for (std::size_t i = 1; i < job.causes.size(); ++i) finding.evidence.push_back("Also: " + job.causes[i].message);
  if (cause.speedup && !blames_worker)
    finding.action += fmt::format(" Predicted: {:.2f} times as fast.", *cause.speedup);
  AddCost(finding, job, blames_worker);
  return finding;
}

}  // namespace

Check CheckStragglers(const std::vector<JobAnalysis>& jobs, std::vector<Finding>& findings) {
  Check check{.name = "stragglers"};
  std::vector<std::string> unclear;
  for (const JobAnalysis& job : jobs) {
    if (auto finding = StragglerFinding(job)) {
      findings.push_back(std::move(*finding));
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

}  // namespace gputriage::diagnose
