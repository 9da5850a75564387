#include "views/job_story_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "report/wording.h"
#include "views/job_sections.h"
#include "views/job_ticket.h"
#include "views/ledger_view.h"
#include "views/straggler_sections.h"

namespace gputriage::views {
namespace {

using diagnose::Diagnosis;
using diagnose::Evidence;
using diagnose::JobStory;
using diagnose::Suspect;
using report::Value;

constexpr std::size_t kRunsTold = 3;
constexpr std::size_t kFaultsTold = 3;
constexpr std::size_t kMostSuspects = 50;

std::vector<std::string> NodesOf(const Evidence& evidence, const Diagnosis& diagnosis,
                                 const std::vector<std::uint32_t>& runs) {
  const JobTable& table = evidence.records.jobs;
  std::vector<std::string> nodes;
  for (const std::size_t run : runs) {
    for (const std::uint32_t node : table.jobs[run].nodes)
      nodes.push_back(diagnosis.cluster.machines[diagnosis.cluster.MachineOfNode(node)].name);
  }
  std::ranges::sort(nodes, NaturalLess);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return nodes;
}

std::string RunSentence(const Evidence& evidence, const Diagnosis& diagnosis, std::uint32_t run) {
  const Allocation& job = evidence.records.jobs.jobs[run];
  std::string text =
      fmt::format("{} {}{}: {}", job.scheduler == Scheduler::kKubernetes ? "Pod" : "Job", job.id,
                  job.user.empty() ? "" : " of " + job.user, job.state.empty() ? "known from its labels" : job.state);
  if (job.gpus) text += ", " + Count(static_cast<std::size_t>(*job.gpus), "GPU");
  if (!job.nodes.empty()) text += " on " + ListSome(NodesOf(evidence, diagnosis, {run}), 4);
  if (const auto period = ledger::RunOf(job))
    text += fmt::format(", for {} from {}", FormatDuration(period->DurationS()), FormatIsoTime(period->from));
  return text + ".";
}

std::string UsageSentence(const ledger::RunUsage& usage) {
  if (!usage.gpu_hours) return "Its record shows no GPUs or no times, so no telemetry can be matched to it.";
  if (usage.unknown_s > 0 && !usage.Seen())
    return "It shared its node, and nothing shows which GPUs were its own, so its energy and its idle time are "
           "unknown.";
  if (!usage.Seen()) return "No telemetry covers it, so its energy and its idle and throttled time are unknown.";
  return fmt::format(
      "Telemetry covers {} of its {} GPU-hours. {}{}", report::Percent(usage.Coverage().value_or(0)),
      WithThousands(*usage.gpu_hours, 1), UsageWords(usage.time),
      usage.holding == ledger::Holding::kInferred
          ? " It held only part of a node, so its GPUs are inferred from when their load and memory changed."
          : "");
}

std::string FaultSentence(const Evidence& evidence, const diagnose::JobFault& fault) {
  const faults::Incident& incident = evidence.faults.incidents[fault.incident];
  const LoggedDevice& device = evidence.records.log.devices[incident.cause.device];
  return fmt::format("{} {} on {} {} at {}.", fault.killed ? "A run of it was killed by" : "While it ran there was",
                     report::DescribeChain(incident.Labels()), device.host, device.identity.Label(),
                     FormatIsoTime(incident.first));
}

std::string PlaceOf(const Suspect& suspect) { return suspect.host + " " + suspect.gpu.Label(); }

std::string SuspectSentence(const JobStory& story) {
  const std::string lack = story.trace != nullptr ? "Its trace gives no verdict" : "There is no trace of it";
  if (story.suspects.empty())
    return lack + ", and no GPU stands out in the telemetry, which cannot rule out a slow worker.";
  std::vector<std::string> places;
  places.reserve(story.suspects.size());
  for (const Suspect& suspect : story.suspects) places.push_back(PlaceOf(suspect));
  return fmt::format(
      "{}. Suspects from telemetry alone, likeliest first: {}. Only a trace can show that they slowed it.", lack,
      ListSome(places));
}

std::vector<std::string> Sentences(const Evidence& evidence, const Diagnosis& diagnosis, const JobStory& story) {
  std::vector<std::string> sentences;
  if (story.runs.empty())
    sentences.push_back(fmt::format("{} is known only from its {}.", report::JobTitle(story.id),
                                    story.trace != nullptr ? "trace" : "output"));
  const std::size_t told = std::min(story.runs.size(), kRunsTold);
  if (story.runs.size() > 1) {
    sentences.push_back(fmt::format("Job {} ran {} times.{}", story.id, story.runs.size(),
                                    told < story.runs.size() ? fmt::format(" These are the last {}.", told) : ""));
  }
  for (std::size_t i = story.runs.size() - told; i < story.runs.size(); ++i) {
    sentences.push_back(RunSentence(evidence, diagnosis, story.runs[i]));
    sentences.push_back(UsageSentence(diagnosis.books.runs[story.runs[i]]));
  }
  for (std::size_t i = 0; i < std::min(story.faults.size(), kFaultsTold); ++i)
    sentences.push_back(FaultSentence(evidence, story.faults[i]));
  if (story.faults.size() > kFaultsTold)
    sentences.push_back(fmt::format("Its nodes had {}.", Count(story.faults.size() - kFaultsTold, "more incident")));
  if (story.trace != nullptr) sentences.push_back("By its trace: " + Join(JobVerdict(*story.trace), " "));
  const bool has_verdict = story.trace != nullptr && story.trace->verdict != stragglers::Verdict::kInconclusive;
  if (!has_verdict && !story.runs.empty() && diagnosis.books.runs[story.runs.back()].Seen())
    sentences.push_back(SuspectSentence(story));
  return sentences;
}

report::Table SuspectTable(const JobStory& story) {
  report::Table table{
      .columns = {{"Suspect"}, {"Node"}, {"Clock below median %"}, {"Throttled %"}, {"Idle %"}, {"Note"}}};
  for (const Suspect& suspect : story.suspects) {
    if (table.rows.size() == kMostSuspects) break;
    table.rows.push_back({PlaceOf(suspect), suspect.host, report::PercentOrNull(suspect.clock_deficit),
                          report::PercentOrNull(suspect.throttled_share), report::PercentOrNull(suspect.idle_share),
                          suspect.shared_node ? Value("may be another job's") : Value()});
  }
  return table;
}

report::Object StoryObject(const Evidence& evidence, const Diagnosis& diagnosis, const JobStory& story) {
  report::Array suspects;
  for (const Suspect& suspect : story.suspects) {
    if (suspects.size() == kMostSuspects) break;
    suspects.emplace_back(report::Object{{"host", suspect.host},
                                         {"gpu", suspect.gpu.index},
                                         {"gpu_uuid", report::TextOrNull(suspect.gpu.uuid)},
                                         {"clock_deficit_share", suspect.clock_deficit},
                                         {"throttled_share", suspect.throttled_share},
                                         {"idle_share", suspect.idle_share},
                                         {"shared_node", suspect.shared_node}});
  }
  report::Array incidents;
  for (const diagnose::JobFault& fault : story.faults) {
    const faults::Incident& incident = evidence.faults.incidents[fault.incident];
    const LoggedDevice& device = evidence.records.log.devices[incident.cause.device];
    incidents.emplace_back(report::Object{{"host", device.host},
                                          {"pci", report::TextOrNull(device.identity.pci)},
                                          {"first_seen", FormatIsoTime(incident.first)},
                                          {"message", report::DescribeChain(incident.Labels())},
                                          {"killed", fault.killed}});
  }
  return {{"id", story.id},
          {"hosts", NodesOf(evidence, diagnosis, story.runs)},
          {"trace", story.trace != nullptr ? Value(story.trace->name) : Value()},
          {"incidents", std::move(incidents)},
          {"suspects", std::move(suspects)}};
}

report::Table NodeTable(const Evidence& evidence, const Diagnosis& diagnosis, const JobStory& story) {
  report::Table table{.columns = {{"Its nodes"}}};
  for (std::string& node : NodesOf(evidence, diagnosis, story.runs)) table.rows.push_back({std::move(node)});
  return table;
}

}  // namespace

std::vector<report::Block> JobStoryBlocks(const Evidence& evidence, const Diagnosis& diagnosis, const JobStory& story) {
  std::vector<report::Block> blocks;
  blocks.emplace_back(report::Paragraph{Join(Sentences(evidence, diagnosis, story), "\n")});
  if (!story.suspects.empty()) blocks.emplace_back(SuspectTable(story));
  if (!story.runs.empty()) blocks.emplace_back(NodeTable(evidence, diagnosis, story));
  return blocks;
}

void TellJobStory(const Evidence& evidence, const Diagnosis& diagnosis, const JobStory& story, report::View& view) {
  view.title = report::JobTitle(story.id);
  view.answer = Sentences(evidence, diagnosis, story);
  const std::string opening =
      story.runs.empty() ? view.answer.front() : RunSentence(evidence, diagnosis, story.runs.back());
  const std::string ticket = JobTicket(opening, diagnosis, story);
  std::erase(view.answer, opening);
  view.answer.insert(view.answer.begin(), ticket);
  if (!story.runs.empty()) view.answer.push_back(LedgerSentence(diagnosis.books, evidence.prices));
  std::erase(view.answer, "");
  view.do_first.clear();
  for (report::Member& member : view.data) {
    if (member.key == "jobs") member.value = UsageObjects(evidence, diagnosis.books, story.runs);
  }
  report::Object told = StoryObject(evidence, diagnosis, story);
  told.push_back({"ticket", ticket});
  view.data.push_back({"job", std::move(told)});
  for (report::Section& section : view.sections) section.page_only = true;
  std::erase_if(view.sections, [](const report::Section& section) { return section.id == "jobs"; });
  if (!story.runs.empty())
    view.sections.insert(
        view.sections.begin(),
        {.id = "nodes", .title = "Where it ran", .blocks = {NodeTable(evidence, diagnosis, story)}, .page_only = true});
  if (!story.suspects.empty())
    view.sections.insert(
        view.sections.begin(),
        {.id = "suspects", .title = "Suspects, from telemetry alone", .blocks = {SuspectTable(story)}});
}

}  // namespace gputriage::views
