#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "stragglers/flight/flight_job.h"

namespace gputriage::stragglers {
namespace {

using Finding = RankLateness::Finding;

std::set<int> RanksFound(const std::vector<RankLateness>& lateness, Finding finding) {
  std::set<int> ranks;
  for (const RankLateness& own : lateness) {
    if (own.finding == finding) ranks.insert(own.rank);
  }
  return ranks;
}

// To start a sentence.
std::string Subject(const std::set<int>& ranks) { return fmt::format("R{}", NameRanks(ranks).substr(1)); }

void DescribeJob(const FlightJob& job, const std::vector<RankLateness>& lateness, JobAnalysis& analysis) {
  analysis.method = Method::kFlightRecorder;
  analysis.gpu_count = static_cast<int>(job.ranks.size());
  for (const auto& [rank, dump] : job.dumps) {
    for (const FlightEntry& entry : dump->entries) {
      if (!entry.created) continue;
      if (!analysis.start || entry.created < analysis.start) analysis.start = entry.created;
      analysis.end = std::max(analysis.end, entry.created);
    }
  }
  if (analysis.start && analysis.end) analysis.traced_s = ToSeconds(*analysis.end - *analysis.start);
  const bool clocks_in_doubt = !RanksFound(lateness, Finding::kLateOrSkewed).empty();
  for (const int rank : job.ranks) {
    Worker& worker = analysis.workers.emplace_back();
    worker.rank = rank;
    const auto own = std::ranges::lower_bound(lateness, rank, {}, &RankLateness::rank);
    if (own == lateness.end() || own->rank != rank || own->finding == Finding::kTooFew || clocks_in_doubt) continue;
    worker.wait_s = own->wait_s;
    worker.times_last = own->times_last;
  }
}

Cause HangCause(const Hang& hang, std::vector<std::string> evidence) {
  Cause cause;
  cause.ranks = hang.absent_ranks;
  cause.message = fmt::format("{} never joined {}, and the job hangs on it.",
                              Subject({hang.absent_ranks.begin(), hang.absent_ranks.end()}), hang.collective);
  cause.evidence = std::move(evidence);
  cause.fix =
      "Read that rank's log and its host's kernel log: it crashed, is stuck, or took another path through the code.";
  return cause;
}

Cause LateCause(std::vector<RankLateness> lateness) {
  const std::string ranks = Subject(RanksFound(lateness, Finding::kLate));
  std::erase_if(lateness, [](const RankLateness& own) { return own.finding != Finding::kLate; });
  std::ranges::stable_sort(lateness, std::greater(), &RankLateness::median_late_s);
  Cause cause;
  for (const RankLateness& own : lateness) {
    cause.ranks.push_back(own.rank);
    cause.evidence.push_back(
        fmt::format("Rank {} was late to {} of {} collectives, by a median of {:.1f} ms, going by {}.", own.rank,
                    own.times_late, own.collectives, own.median_late_s * 1e3,
                    own.from_durations ? "their durations on the GPU" : "when its host enqueued them"));
  }
  cause.message =
      fmt::format("{} {} collectives late, by {}{:.0f} ms each time.", ranks, lateness.size() == 1 ? "joins" : "join",
                  lateness.size() == 1 ? "about " : "up to ", lateness.front().median_late_s * 1e3);
  cause.fix = "Check its data loading, CPU load and GPU clocks. A profiler trace tells which it is, and what it costs.";
  return cause;
}

// Empty when the dumps show that no rank is late.
std::string WhyNotHealthy(const FlightJob& job, const std::vector<RankLateness>& lateness) {
  if (const auto ranks = RanksFound(lateness, Finding::kLateOrSkewed); !ranks.empty()) {
    return fmt::format(
        "{} may be late, but the dumps cannot tell that from clocks that differ between hosts; record a profiler "
        "trace, or set TORCH_NCCL_ENABLE_TIMING=1.",
        Subject(ranks));
  }
  if (const auto ranks = RanksFound(lateness, Finding::kSometimesLate); !ranks.empty()) {
    return fmt::format("{} joined some collectives late, but not most; a profiler trace shows whether it matters.",
                       Subject(ranks));
  }
  if (job.dumps.size() < job.ranks.size()) return "Some ranks have no dump, and a late one may be among them.";
  if (lateness.size() < job.dumps.size() || lateness.empty() || !RanksFound(lateness, Finding::kTooFew).empty()) {
    return "The dumps share too few collectives to compare the ranks.";
  }
  if (!std::ranges::all_of(lateness, &RankLateness::sees_all_work)) {
    return "No host enqueues its collectives late, but a slow GPU would show only with TORCH_NCCL_ENABLE_TIMING=1.";
  }
  return {};
}

}  // namespace

JobAnalysis AnalyseFlightRecords(const std::vector<FlightRecord>& records, const AnalysisOptions& options) {
  if (!options.fix.Empty()) {
    throw UsageError("Flight recorder dumps cannot be replayed, so --fix does not apply. Record a profiler trace.");
  }
  const FlightJob job = JoinFlightRecords(records);
  const std::vector<RankLateness> lateness = MeasureLateness(job);
  JobAnalysis analysis;
  DescribeJob(job, lateness, analysis);
  if (options.timeline) analysis.warnings.emplace_back("Flight recorder dumps give no timeline.");
  if (job.dumps.size() < job.ranks.size()) {
    analysis.warnings.push_back(fmt::format("Only {} of {} ranks have a dump.", job.dumps.size(), job.ranks.size()));
  }
  if (!job.conflicts.empty()) {
    analysis.why_inconclusive =
        fmt::format("{} are different dumps of one rank; give one dump for each rank, named after it.",
                    Printable(job.conflicts.front()));
    return analysis;
  }

  HangReport report = FindHang(job);
  if (report.hang) {
    analysis.hang = report.hang;
    analysis.causes.push_back(HangCause(*report.hang, std::move(report.evidence)));
    analysis.assumptions.emplace_back(
        "The dumps are taken to be of a job that had stopped, as at a timeout, and all that were written to be here.");
  }
  if (!RanksFound(lateness, Finding::kLate).empty()) analysis.causes.push_back(LateCause(lateness));
  if (!analysis.causes.empty()) {
    analysis.verdict = Verdict::kStraggling;
    if (!report.doubt.empty()) analysis.warnings.push_back(report.doubt);
    return analysis;
  }
  analysis.why_inconclusive = report.doubt.empty() ? WhyNotHealthy(job, lateness) : report.doubt;
  if (analysis.why_inconclusive.empty()) analysis.verdict = Verdict::kHealthy;
  return analysis;
}

}  // namespace gputriage::stragglers
