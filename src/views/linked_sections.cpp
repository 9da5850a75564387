#include "views/linked_sections.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "base/parallel.h"
#include "report/wording.h"
#include "views/job_sections.h"
#include "views/job_story_view.h"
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

using Findings = std::vector<const Finding*>;

// What happened on one host that has telemetry.
struct HostEvents {
  Findings findings;
  std::vector<const faults::Incident*> incidents;  // while it was logged
  std::vector<std::uint32_t> runs;                 // worst first
};

std::optional<std::size_t> FleetPosition(const Diagnosis& diagnosis, std::string_view host) {
  const std::optional<std::uint32_t> number = diagnosis.cluster.Find(host);
  return number && diagnosis.cluster.machines[*number].digest != nullptr ? number : std::nullopt;
}

std::vector<HostEvents> EventsByHost(const Evidence& evidence, const Diagnosis& diagnosis,
                                     const std::vector<std::uint32_t>& worst_runs) {
  std::vector<HostEvents> hosts(evidence.fleet.size());
  for (const Finding& finding : diagnosis.findings) {
    if (const auto host = FleetPosition(diagnosis, finding.host)) hosts[*host].findings.push_back(&finding);
  }
  for (const faults::Incident& incident : evidence.faults.incidents) {
    const auto host = FleetPosition(diagnosis, evidence.records.log.devices[incident.cause.device].host);
    if (!host || incident.cause.clock != LogClock::kUtc) continue;
    const telemetry::Series& rounds = evidence.fleet[*host].gpus.rounds;
    if (incident.first >= rounds.first_time && incident.first <= rounds.last_time)
      hosts[*host].incidents.push_back(&incident);
  }
  const JobTable& table = evidence.records.jobs;
  std::vector<std::optional<std::size_t>> places;
  places.reserve(table.hosts.size());
  for (const std::string& name : table.hosts) places.push_back(FleetPosition(diagnosis, name));
  for (const std::uint32_t run : worst_runs) {
    for (const std::uint32_t node : table.jobs[run].nodes) {
      const std::optional<std::size_t> host = places[node];
      if (host && hosts[*host].runs.size() < kJobsOfNode) hosts[*host].runs.push_back(run);
    }
  }
  return hosts;
}

// Of the whole host, or of one GPU. A fault that cannot be placed on a GPU is marked on each, by its own address.
std::vector<report::ChartMark> FaultMarks(const Evidence& evidence, const HostEvents& events, const GpuIdentity* gpu) {
  std::vector<report::ChartMark> marks;
  for (const faults::Incident* incident : events.incidents) {
    const GpuIdentity& faulty = evidence.records.log.devices[incident->cause.device].identity;
    const auto was_hit = [&](std::uint32_t device) {
      return evidence.records.log.devices[device].identity.SameGpu(*gpu);
    };
    if (gpu != nullptr && !gpu->pci.empty() && std::ranges::none_of(incident->devices, was_hit)) continue;
    if (marks.size() == kMostMarks) break;
    marks.push_back({ToSeconds(incident->first), report::DescribeChain(incident->Labels()) + " on " + faulty.Label()});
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

report::Table FindingTable(const Findings& findings) {
  report::Table table{.columns = {{"Where"}, {"Severity"}, {"Finding"}, {"Job"}}};
  for (const Finding* finding : findings) {
    table.rows.push_back({report::TextOrNull(report::PlaceOf(*finding)), report::StandingOf(*finding),
                          report::WordsOf(*finding).message,
                          finding->job_ids.empty() ? report::Value() : report::Value(finding->job_ids.front())});
  }
  return table;
}

void ExtendNodes(const Evidence& evidence, const ledger::Books& books, const std::vector<HostEvents>& hosts,
                 std::vector<Section>& sections) {
  std::map<std::string, const HostEvents*> by_id;
  for (std::size_t i = 0; i < hosts.size(); ++i) by_id["host:" + evidence.fleet[i].host] = &hosts[i];
  std::size_t rank = 0;
  for (Section& section : sections) {
    const auto found = by_id.find(section.id);
    if (found == by_id.end()) continue;
    const HostEvents& events = *found->second;
    const std::vector<report::ChartMark> marks = FaultMarks(evidence, events, nullptr);
    for (report::Block& block : section.blocks) {
      if (auto* chart = std::get_if<report::LineChart>(&block)) Mark(*chart, marks);
    }
    if (!events.findings.empty()) section.blocks.emplace_back(FindingTable(events.findings));
    if (rank++ < kNodesWithJobs && !events.runs.empty())
      section.blocks.emplace_back(UsageTable(evidence, books, events.runs));
  }
}

void AddGpuCharts(const Evidence& evidence, const telemetry::HostDigest& host, const HostEvents& events,
                  const Findings& findings, Section& section) {
  const auto gpu = std::ranges::find_if(host.gpus.devices, [&](const telemetry::DeviceDigest& device) {
    return device.identity.SameGpu(findings.front()->gpu);
  });
  if (gpu == host.gpus.devices.end()) return;
  for (report::LineChart& chart : ChartsAgainstNode(host.gpus, *gpu)) {
    for (const Finding* finding : findings) {
      if (finding->first_seen && chart.x_is_time)
        chart.marks.push_back({ToSeconds(*finding->first_seen), report::WordsOf(*finding).message});
    }
    Mark(chart, FaultMarks(evidence, events, &gpu->identity));
    section.blocks.emplace_back(std::move(chart));
  }
}

std::vector<Section> GpuSections(const Evidence& evidence, const Diagnosis& diagnosis,
                                 const std::vector<HostEvents>& hosts) {
  std::vector<Section> sections;
  std::map<std::string, Findings> by_place;
  for (const Finding& finding : diagnosis.findings) {
    const std::string place = report::PlaceOf(finding);
    if (place == finding.host) continue;
    if (!by_place.contains(place) && sections.size() < kMostGpus)
      sections.push_back({.id = "gpu:" + place, .title = place, .page_only = true, .group = "GPU"});
    by_place[place].push_back(&finding);
  }
  for (Section& section : sections) {
    const Findings& own = by_place.at(section.title);
    report::Table table = FindingTable(own);
    table.columns.front().title = "Node";
    for (report::Array& row : table.rows) row.front() = own.front()->host;
    section.blocks.emplace_back(std::move(table));
    if (const auto host = FleetPosition(diagnosis, own.front()->host))
      AddGpuCharts(evidence, evidence.fleet[*host], hosts[*host], own, section);
  }
  return sections;
}

std::vector<std::string> JobsToTell(const Evidence& evidence, const Diagnosis& diagnosis,
                                    const std::vector<std::uint32_t>& worst_runs) {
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
  for (std::size_t i = 0; i < std::min(worst_runs.size(), kWorstJobs); ++i)
    add(evidence.records.jobs.jobs[worst_runs[i]].id);
  return ids;
}

std::vector<Section> JobSections(const Evidence& evidence, const Diagnosis& diagnosis,
                                 const std::vector<std::string>& ids) {
  std::vector<Section> sections(ids.size());
  ParallelFor(ids.size(), [&](std::size_t i) {
    diagnose::JobStory story = diagnose::FindJob(evidence, ids[i]);
    AddSuspects(evidence, diagnosis.cluster, story);
    Section& section = sections[i];
    section = {.id = "job:" + ids[i], .title = "Job " + ids[i], .page_only = true, .group = "Job"};
    if (ids[i] != story.id) section.title = "Job " + story.id + ", as traced in " + ids[i];
    section.blocks = JobStoryBlocks(evidence, diagnosis, story);
    Findings own;
    for (const Finding& finding : diagnosis.findings) {
      if (diagnose::Concerns(finding, evidence, story)) own.push_back(&finding);
    }
    if (!own.empty()) section.blocks.insert(section.blocks.begin() + 1, FindingTable(own));
    if (story.trace != nullptr)
      section.blocks.emplace_back(report::Table{.columns = {{"Trace"}}, .rows = {{story.trace->name}}});
  });
  return sections;
}

}  // namespace

void LinkSections(const Evidence& evidence, const Diagnosis& diagnosis, std::vector<Section>& sections) {
  const std::vector<std::uint32_t> worst_runs = WorstJobs(diagnosis.books);
  const std::vector<HostEvents> hosts = EventsByHost(evidence, diagnosis, worst_runs);
  ExtendNodes(evidence, diagnosis.books, hosts, sections);
  // The whole fleet comes first, then nodes, GPUs, jobs and traces.
  std::stable_partition(sections.begin(), sections.end(), [](const Section& section) { return section.group.empty(); });
  const auto traces =
      std::ranges::find_if(sections, [](const Section& section) { return section.id.starts_with("trace:"); });
  std::vector<Section> added = GpuSections(evidence, diagnosis, hosts);
  std::ranges::move(JobSections(evidence, diagnosis, JobsToTell(evidence, diagnosis, worst_runs)),
                    std::back_inserter(added));
  sections.insert(traces, std::make_move_iterator(added.begin()), std::make_move_iterator(added.end()));
}

}  // namespace gputriage::views
