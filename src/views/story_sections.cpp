#include "views/story_sections.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "base/parallel.h"
#include "base/text.h"
#include "report/wording.h"
#include "views/job_sections.h"
#include "views/job_story_view.h"
#include "views/ledger_view.h"
#include "views/telemetry_charts.h"

namespace gputriage::views {
namespace {

using diagnose::Diagnosis;
using diagnose::Evidence;
using report::Section;

// A page holds only so much, so sections that it would drop are never built.
constexpr std::size_t kMostGpus = 200;
constexpr std::size_t kMostNamedJobs = 200;
constexpr std::size_t kWorstJobs = 50;
constexpr std::size_t kJobsOfNode = 8;
constexpr std::size_t kNodesWithJobs = 64;
constexpr std::size_t kMostMarks = 24;
constexpr std::string_view kHostPrefix = "host:";

Section EmptyStory(std::string id, std::string title, std::string group) {
  return {
      .id = std::move(id), .title = std::move(title), .page_only = true, .group = std::move(group), .is_story = true};
}

std::optional<std::uint32_t> MachineOfSection(const Diagnosis& diagnosis, const Section& section) {
  return diagnosis.cluster.Find(std::string_view(section.id).substr(kHostPrefix.size()));
}

// Of the whole host, or of one GPU. A fault that cannot be placed on a GPU is marked on each, by its own address.
std::vector<report::ChartMark> FaultMarks(const Evidence& evidence, const ledger::Machine& machine,
                                          const MachineEvents& events, const GpuIdentity* gpu) {
  std::vector<report::ChartMark> marks;
  for (const std::size_t number : events.incidents) {
    const faults::Incident& incident = evidence.faults.incidents[number];
    if (incident.cause.clock != LogClock::kUtc || !machine.Track().Whole().Touches({incident.first, incident.first}))
      continue;
    const GpuIdentity& faulty = evidence.records.log.devices[incident.cause.device].identity;
    const auto was_hit = [&](std::uint32_t device) {
      return evidence.records.log.devices[device].identity.SameGpu(*gpu);
    };
    if (gpu != nullptr && !gpu->pci.empty() && std::ranges::none_of(incident.devices, was_hit)) continue;
    if (marks.size() == kMostMarks) break;
    marks.push_back({ToSeconds(incident.first), report::DescribeChain(incident.Labels()) + " on " + faulty.Label()});
  }
  return marks;
}

// A fault's own mark takes the place of its finding's.
void Mark(report::LineChart& chart, std::vector<report::ChartMark> marks) {
  if (!chart.x_is_time) return;
  for (report::ChartMark& mark : chart.marks) {
    if (std::ranges::find(marks, mark.x, &report::ChartMark::x) == marks.end()) marks.push_back(std::move(mark));
  }
  chart.marks = std::move(marks);
}

// So that nobody takes a healthy chart of another day for the fault.
std::string CoverageSentence(const Diagnosis& diagnosis, const ledger::Machine* machine, const Section& story) {
  if (machine == nullptr || machine->digest == nullptr) return "No telemetry covers it, so there are no charts.";
  if (!machine->HasDatedTelemetry()) return "";
  const Interval logged = machine->Track().Whole();
  std::vector<std::string> uncovered;
  for (const std::size_t number : story.findings) {
    const std::optional<Interval> seen = diagnosis.findings[number].Seen();
    if (seen && !logged.Touches({seen->from, seen->from}))
      uncovered.push_back(fmt::format("{}finding {}", logged.Touches(*seen) ? "the start of " : "", number + 1));
  }
  if (uncovered.empty()) return "";
  return fmt::format("No telemetry covers {}. The charts below show only {}.", ListSome(uncovered),
                     report::DescribePeriod(logged));
}

std::string StandingSentence(const Diagnosis& diagnosis, const Section& story) {
  if (story.findings.empty()) return "No finding names it.";
  const auto active = static_cast<std::size_t>(
      std::ranges::count_if(story.findings, [&](std::size_t i) { return diagnosis.findings[i].NeedsAction(); }));
  return active == 0
             ? "None of its findings needs action now."
             : fmt::format("It has {} that {} action.", Count(active, "problem"), active == 1 ? "needs" : "need");
}

report::Paragraph NodeOpening(const Diagnosis& diagnosis, const ledger::Machine& machine, const Section& story) {
  const std::string_view model = machine.slots.Count() > 0 && !machine.Track().devices.front().identity.model.empty()
                                     ? machine.Track().devices.front().identity.model
                                     : machine.model;
  std::string text =
      fmt::format("A node{}{}{}. ", machine.slot_count > 0 ? " with " + Count(machine.slot_count, "GPU") : "",
                  model.empty() ? "" : fmt::format(" ({})", model), machine.rack.empty() ? "" : " in " + machine.rack);
  return {
      fmt::format("{}{}\n{}", text, StandingSentence(diagnosis, story), CoverageSentence(diagnosis, &machine, story))};
}

std::vector<std::vector<std::uint32_t>> WorstRunsByMachine(const Evidence& evidence, const Diagnosis& diagnosis) {
  std::vector<std::vector<std::uint32_t>> runs(diagnosis.cluster.machines.size());
  for (const std::uint32_t run : WorstJobs(diagnosis.books)) {
    for (const std::uint32_t node : evidence.records.jobs.jobs[run].nodes) {
      std::vector<std::uint32_t>& own = runs[diagnosis.cluster.MachineOfNode(node)];
      if (own.size() < kJobsOfNode) own.push_back(run);
    }
  }
  return runs;
}

std::string CardSentence(GpuIdentity gpu, const telemetry::DeviceDigest* logged) {
  if (logged != nullptr) gpu.Complete(logged->identity);
  std::vector<std::string> names = {gpu.model, gpu.serial.empty() ? "" : "serial number " + gpu.serial, gpu.uuid};
  std::erase(names, "");
  return names.empty() ? "" : Join(names, ", ") + ". ";
}

void TellOfGpu(const Evidence& evidence, const Diagnosis& diagnosis, const std::vector<MachineEvents>& events,
               Section& story) {
  const Finding& first = diagnosis.findings[story.findings.front()];
  const std::optional<std::uint32_t> number = diagnosis.cluster.Find(first.host);
  const ledger::Machine* machine = number ? &diagnosis.cluster.machines[*number] : nullptr;
  const std::optional<std::uint32_t> device = machine != nullptr ? machine->FindGpu(first.gpu) : std::nullopt;
  const telemetry::DeviceDigest* gpu = device ? &machine->Track().devices[*device] : nullptr;
  story.blocks.emplace_back(
      report::Paragraph{fmt::format("{}{}\n{}", CardSentence(first.gpu, gpu), StandingSentence(diagnosis, story),
                                    CoverageSentence(diagnosis, gpu != nullptr ? machine : nullptr, story))});
  if (!number || gpu == nullptr) return;
  for (report::LineChart& chart : ChartsAgainstNode(machine->Track(), *gpu)) {
    for (const std::size_t i : story.findings) {
      const Finding& finding = diagnosis.findings[i];
      if (finding.first_seen && chart.x_is_time)
        chart.marks.push_back({ToSeconds(*finding.first_seen), report::WordsOf(finding).message});
    }
    Mark(chart, FaultMarks(evidence, *machine, events[*number], &gpu->identity));
    story.blocks.emplace_back(std::move(chart));
  }
}

std::vector<std::string> JobsToTell(const Evidence& evidence, const Diagnosis& diagnosis) {
  std::vector<std::string> ids;
  std::set<std::string> seen;
  const auto add = [&](const std::string& id) {
    if (seen.insert(id).second) ids.push_back(id);
  };
  for (const Finding& finding : diagnosis.findings) {
    for (const std::string& id : finding.job_ids) {
      if (ids.size() < kMostNamedJobs) add(id);
    }
  }
  const std::vector<std::uint32_t> worst_runs = WorstJobs(diagnosis.books);
  for (std::size_t i = 0; i < std::min(worst_runs.size(), kWorstJobs); ++i)
    add(evidence.records.jobs.jobs[worst_runs[i]].id);
  return ids;
}

}  // namespace

void MarkIncidents(const Evidence& evidence, const Diagnosis& diagnosis, const std::vector<MachineEvents>& events,
                   std::vector<Section>& host_sections) {
  for (Section& section : host_sections) {
    const std::optional<std::uint32_t> machine = MachineOfSection(diagnosis, section);
    if (!machine || diagnosis.cluster.machines[*machine].digest == nullptr) continue;
    const auto marks = FaultMarks(evidence, diagnosis.cluster.machines[*machine], events[*machine], nullptr);
    for (report::Block& block : section.blocks) {
      if (auto* chart = std::get_if<report::LineChart>(&block)) Mark(*chart, marks);
    }
  }
}

std::vector<Section> NodeStories(const Evidence& evidence, const Diagnosis& diagnosis,
                                 const std::vector<MachineEvents>& events, std::vector<Section> host_sections) {
  std::vector<Section> stories = std::move(host_sections);
  for (std::size_t i = 0; i < events.size(); ++i) {
    const ledger::Machine& machine = diagnosis.cluster.machines[i];
    if (machine.digest == nullptr && !events[i].findings.empty())
      stories.push_back(EmptyStory(std::string(kHostPrefix) + machine.name, machine.name, "Nodes"));
  }
  const auto runs = WorstRunsByMachine(evidence, diagnosis);
  std::size_t rank = 0;
  for (Section& story : stories) {
    const std::optional<std::uint32_t> machine = MachineOfSection(diagnosis, story);
    if (!machine) continue;
    story.is_story = true;
    story.findings = events[*machine].findings;
    story.blocks.insert(story.blocks.begin(), NodeOpening(diagnosis, diagnosis.cluster.machines[*machine], story));
    if (rank++ < kNodesWithJobs && !runs[*machine].empty())
      story.blocks.emplace_back(UsageTable(evidence, diagnosis.books, runs[*machine]));
  }
  std::ranges::stable_sort(stories, std::less(), [&](const Section& story) {
    return story.findings.empty() ? diagnosis.findings.size() : story.findings.front();
  });
  return stories;
}

std::vector<Section> GpuStories(const Evidence& evidence, const Diagnosis& diagnosis,
                                const std::vector<MachineEvents>& events) {
  std::vector<Section> stories;
  std::map<std::string, std::vector<std::size_t>> by_place;
  for (std::size_t i = 0; i < diagnosis.findings.size(); ++i) {
    const std::string place = report::PlaceOf(diagnosis.findings[i]);
    if (place == diagnosis.findings[i].host) continue;
    if (!by_place.contains(place) && stories.size() < kMostGpus)
      stories.push_back(EmptyStory("gpu:" + place, place, "GPUs"));
    by_place[place].push_back(i);
  }
  for (Section& story : stories) {
    story.findings = by_place.at(story.title);
    TellOfGpu(evidence, diagnosis, events, story);
  }
  return stories;
}

std::vector<Section> JobStories(const Evidence& evidence, const Diagnosis& diagnosis) {
  const std::vector<std::string> ids = JobsToTell(evidence, diagnosis);
  std::vector<Section> sections(ids.size());
  ParallelFor(ids.size(), [&](std::size_t i) {
    diagnose::JobStory story = diagnose::FindJob(evidence, ids[i]);
    AddSuspects(evidence, diagnosis.cluster, story);
    Section& section = sections[i];
    section = EmptyStory("job:" + ids[i], report::JobTitle(story.id), "Jobs");
    section.blocks = JobStoryBlocks(evidence, diagnosis, story);
    for (std::size_t finding = 0; finding < diagnosis.findings.size(); ++finding) {
      if (diagnose::Concerns(diagnosis.findings[finding], evidence, story)) section.findings.push_back(finding);
    }
    ledger::Tally held;
    for (const std::uint32_t run : story.runs) held.Add(diagnosis.books.runs[run].tally);
    if (report::LedgerChart chart = LedgerPicture(held, diagnosis.books, evidence.prices); !chart.rows.empty())
      section.blocks.insert(section.blocks.begin() + 1, std::move(chart));
    if (story.trace != nullptr)
      section.blocks.emplace_back(report::Table{.columns = {{"Trace"}}, .rows = {{story.trace->name}}});
  });
  return sections;
}

}  // namespace gputriage::views
