#include "diagnose/jobs/story.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>
#include <tuple>

#include "base/error.h"
#include "base/text.h"
#include "diagnose/jobs/run_match.h"

namespace gputriage::diagnose {
namespace {

void FindRunsAndTrace(const Evidence& evidence, JobStory& story) {
  const std::vector<Allocation>& jobs = evidence.records.jobs.jobs;
  for (const stragglers::JobAnalysis& trace : evidence.traced_jobs) {
    if (trace.name == story.id) story.trace = &trace;
  }
  if (story.trace != nullptr && std::ranges::find(jobs, story.id, &Allocation::id) == jobs.end()) {
    if (const Allocation* run = FindRun(*story.trace, evidence.records.jobs)) story.id = run->id;
  }
  for (std::uint32_t run = 0; run < jobs.size(); ++run) {
    if (jobs[run].id != story.id) continue;
    story.runs.push_back(run);
    for (const stragglers::JobAnalysis& trace : evidence.traced_jobs) {
      if (story.trace == nullptr && IsTraceOf(trace, jobs[run], evidence.records.jobs)) story.trace = &trace;
    }
  }
  std::ranges::stable_sort(story.runs, std::less(), [&](std::size_t run) { return jobs[run].start; });
}

std::vector<JobFault> FaultsOf(const Evidence& evidence, const std::vector<std::uint32_t>& runs) {
  std::set<std::size_t> killers;
  for (const faults::KilledJob& killed : evidence.faults.killed_jobs) {
    if (std::ranges::find(runs, killed.job) != runs.end()) killers.insert(killed.incident);
  }
  std::vector<JobFault> found;
  for (std::size_t i = 0; i < evidence.faults.incidents.size(); ++i) {
    const faults::Incident& incident = evidence.faults.incidents[i];
    const auto meets = [&](std::size_t run) {
      const Allocation& job = evidence.records.jobs.jobs[run];
      const std::optional<Interval> period = ledger::RunOf(job);
      return period && incident.cause.clock == LogClock::kUtc && period->Touches({incident.first, incident.last}) &&
             RanOn(job, evidence.records.jobs, evidence.records.log.devices[incident.cause.device].host);
    };
    if (killers.contains(i) || std::ranges::any_of(runs, meets)) found.push_back({i, killers.contains(i)});
  }
  std::ranges::stable_sort(found, std::greater(), &JobFault::killed);
  return found;
}

// Ids are handed out in order, so for a number the nearest is the one that differs least in value.
std::string NearestId(const std::string& id, const std::vector<std::string>& ids) {
  if (std::string slip = NearestWord(id, ids); !slip.empty() && !AllDigits(id)) return slip;
  const auto number = [](const std::string& text) {
    std::uint64_t value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value);
    return static_cast<double>(value);
  };
  return std::ranges::min(ids, std::less(),
                          [&](const std::string& other) { return std::abs(number(other) - number(id)); });
}

}  // namespace

JobStory FindJob(const Evidence& evidence, const std::string& id) {
  JobStory story{.id = id};
  FindRunsAndTrace(evidence, story);
  story.faults = FaultsOf(evidence, story.runs);
  return story;
}

void AddSuspects(const Evidence& evidence, const ledger::Cluster& cluster, JobStory& story) {
  const bool has_verdict = story.trace != nullptr && story.trace->verdict != stragglers::Verdict::kInconclusive;
  if (!has_verdict && !story.runs.empty())
    story.suspects = RankSuspects(cluster, evidence.records.jobs.jobs[story.runs.back()]);
}

JobStory RequireJob(const Evidence& evidence, const std::string& id) {
  JobStory story = FindJob(evidence, id);
  const std::vector<JobOutput>& outputs = evidence.records.outputs;
  if (const auto own = std::ranges::find(outputs, story.id, &JobOutput::job_id); own != outputs.end())
    story.output = &*own;
  if (!story.runs.empty() || story.trace != nullptr || story.output != nullptr) return story;
  std::vector<std::string> ids;
  for (const JobOutput& output : outputs) {
    if (!output.job_id.empty()) ids.push_back(output.job_id);
  }
  for (const Allocation& job : evidence.records.jobs.jobs) ids.push_back(job.id);
  if (ids.empty()) {
    for (const stragglers::JobAnalysis& trace : evidence.traced_jobs) ids.push_back(trace.name);
  }
  if (ids.empty())
    throw UsageError("--job needs the output of sacct, the job's own output or a trace among the inputs.");
  throw UsageError(fmt::format("--job: there is no job {} in these inputs. The nearest is {}.", Quoted(id),
                               Quoted(NearestId(id, ids))));
}

bool Concerns(const Finding& finding, const Evidence& evidence, const JobStory& story) {
  const auto is_this_job = [&](const std::string& id) {
    return id == story.id || (story.trace != nullptr && id == story.trace->name);
  };
  if (std::holds_alternative<Waste>(finding.symptom) || std::holds_alternative<JobFailure>(finding.symptom))
    return std::ranges::any_of(finding.job_ids, is_this_job);
  const auto concerns = [&](const Finding& part) { return Concerns(part, evidence, story); };
  if (std::ranges::any_of(finding.job_ids, is_this_job) ||
      (finding.host.empty() && std::ranges::any_of(finding.parts, concerns)))
    return true;
  return std::ranges::any_of(story.runs, [&](std::size_t run) {
    const Allocation& job = evidence.records.jobs.jobs[run];
    const std::optional<Interval> period = ledger::RunOf(job);
    if (!period || !RanOn(job, evidence.records.jobs, finding.host)) return false;
    const auto meets = [&](const Claim& claim) { return !claim.when.Within(*period).Empty(); };
    if (finding.kind <= Kind::kClockDeficit && finding.first_seen && !finding.claims.empty())
      return std::ranges::any_of(finding.claims, meets);
    if (finding.first_seen)
      return period->Touches({*finding.first_seen, finding.last_seen.value_or(*finding.first_seen)});
    // A finding without dates stands for its host's whole log.
    return std::ranges::any_of(evidence.fleet, [&](const telemetry::HostDigest& host) {
      return host.host == finding.host && period->Touches({host.gpus.rounds.first_time, host.gpus.rounds.last_time});
    });
  });
}

void NarrowToJob(const Evidence& evidence, const JobStory& story, Diagnosis& diagnosis) {
  // Of an owner's many cases, only this job's is left. Its cost is already the job's own.
  for (Finding& finding : diagnosis.findings) {
    const auto own = std::ranges::find(finding.parts, story.id, &Finding::subject);
    if (own == finding.parts.end() || !std::holds_alternative<Waste>(finding.symptom) ||
        !std::holds_alternative<Waste>(own->symptom))
      continue;
    finding.symptom = own->symptom;
    finding.subject = story.id;
    finding.job_ids = {story.id};
    std::tie(finding.first_seen, finding.last_seen) = std::tuple(own->first_seen, own->last_seen);
    finding.parts.clear();
  }
  std::erase_if(diagnosis.findings, [&](const Finding& finding) { return !Concerns(finding, evidence, story); });
  const bool seen = std::ranges::any_of(story.runs, [&](std::size_t run) { return diagnosis.books.runs[run].Seen(); });
  diagnosis.conclusive = diagnosis.conclusive && (seen || story.trace != nullptr || story.output != nullptr);
}

}  // namespace gputriage::diagnose
