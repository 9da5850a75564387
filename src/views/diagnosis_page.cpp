#include "views/diagnosis_page.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <numeric>
#include <set>
#include <utility>

#include "base/text.h"
#include "report/wording.h"
#include "views/cooling_sections.h"
#include "views/fault_sections.h"
#include "views/fleet_picture.h"
#include "views/fleet_sections.h"
#include "views/ledger_view.h"
#include "views/loss_summary.h"
#include "views/story_sections.h"
#include "views/straggler_sections.h"

namespace gputriage::views {
namespace {

using diagnose::Diagnosis;
using diagnose::Evidence;

void AppendSections(std::vector<report::Section> sections, report::View& view) {
  std::ranges::move(sections, std::back_inserter(view.sections));
}

report::Overview& StartOverview(const Evidence& evidence, const Diagnosis& diagnosis, report::View& view) {
  report::Overview& overview = view.overview.emplace();
  overview.period = diagnosis.books.period;
  overview.ledger = LedgerPicture(diagnosis.books.total, diagnosis.books, evidence.prices);
  overview.actions = FirstActions(diagnosis.findings);
  return overview;
}

// Without a history, only the findings' own times tell of change.
void TellLatestChanges(const std::vector<Finding>& findings, report::Overview& overview) {
  constexpr std::size_t kChangesShown = 4;
  constexpr std::size_t kFindingsWeighed = 200;  // the first are the ones that matter, and fit on the page
  constexpr std::size_t kToTheMinute = std::string_view("2026-03-01 12:00").size();
  std::vector<std::pair<TimeNs, std::size_t>> moments;
  for (std::size_t i = 0; overview.period && i < std::min(findings.size(), kFindingsWeighed); ++i) {
    const std::optional<TimeNs> time = findings[i].resolution ? findings[i].last_seen : findings[i].first_seen;
    if (time && *time > overview.period->from && report::StandingOf(findings[i]) != "info")
      moments.emplace_back(*time, i);
  }
  std::ranges::stable_sort(moments, std::greater(), [&](const auto& moment) {
    return std::pair(findings[moment.second].NeedsAction(), moment.first);
  });
  const bool has_more = moments.size() > kChangesShown;
  moments.resize(std::min(moments.size(), kChangesShown));
  for (const auto& [time, i] : moments) {
    overview.changes.push_back({i, Caption(findings[i]),
                                fmt::format("{} {}", findings[i].resolution ? "Over; last seen" : "First seen",
                                            report::DescribePeriod({time, time}).substr(0, kToTheMinute))});
  }
  overview.changes_in_words =
      fmt::format("{}Give --history to compare each run with the last.",
                  !overview.period  ? ""
                  : moments.empty() ? "None of the main findings began or ended in this period. "
                  : has_more        ? "These are only the latest. "
                                    : "");
}

// The ledger's period, with the records and the faults around it.
std::optional<Interval> SpanOfRecords(const Evidence& evidence, const Diagnosis& diagnosis) {
  std::optional<Interval> whole = diagnosis.books.period;
  const auto include = [&](const std::optional<Interval>& when) {
    if (!when) return;
    const Interval asked =
        when->Within({evidence.window.since.value_or(when->from), evidence.window.until.value_or(when->until)});
    if (asked.from <= asked.until) whole = whole.value_or(asked).Spanning(asked);
  };
  include(diagnosis.cluster.jobs_span);
  include(diagnosis.books.outside_losses);
  for (const faults::Incident& incident : evidence.faults.incidents) {
    if (incident.cause.clock == LogClock::kUtc) include(Interval{incident.first, incident.last});
  }
  return whole;
}

void AddStories(const Evidence& evidence, const Diagnosis& diagnosis, const telemetry::RunSummary& summary,
                const std::vector<MachineEvents>& events, report::Overview& overview, report::View& view) {
  std::vector<report::Section> hosts = HostSections(evidence.fleet, summary, diagnosis.findings);
  MarkIncidents(evidence, diagnosis, events, hosts);
  // A lone node's story is the whole page.
  AppendSections(
      overview.fleet.nodes.size() > 1 ? NodeStories(evidence, diagnosis, events, std::move(hosts)) : std::move(hosts),
      view);
  std::vector<report::Section> gpus = GpuStories(evidence, diagnosis, events);
  std::vector<report::Section> jobs = JobStories(evidence, diagnosis);
  if (gpus.size() < diagnosis.books.slots)
    overview.left_out.push_back(
        fmt::format("Only GPUs with findings have charts of their own: {} of {}. For any GPU's record, add --gpu "
                    "HOST:INDEX to the command.",
                    gpus.size(), WithThousands(static_cast<double>(diagnosis.books.slots))));
  if (jobs.size() < evidence.records.jobs.jobs.size())
    overview.left_out.push_back(
        fmt::format("Only the worst jobs and those that the first findings name are told in full: {} of {}. For any "
                    "job's story, add --job ID to the command.",
                    jobs.size(), WithThousands(static_cast<double>(evidence.records.jobs.jobs.size()))));
  AppendSections(std::move(gpus), view);
  AppendSections(std::move(jobs), view);
  for (report::Section& trace : TracedJobSections(evidence.traced_jobs)) {
    trace.is_story = true;
    view.sections.push_back(std::move(trace));
  }
}

}  // namespace

void AddFleetPage(const Evidence& evidence, const Diagnosis& diagnosis, const telemetry::RunSummary& summary,
                  report::View& view) {
  report::Overview& overview = StartOverview(evidence, diagnosis, view);
  overview.cost_in_words = CostSentence(diagnosis);
  TellLatestChanges(diagnosis.findings, overview);
  const std::vector<MachineEvents> events = EventsByMachine(evidence, diagnosis);
  std::vector<std::uint32_t> machines(events.size());
  std::iota(machines.begin(), machines.end(), 0);
  overview.fleet = PictureOf(evidence, diagnosis, events, std::move(machines), SpanOfRecords(evidence, diagnosis));
  overview.fleet.is_mapped = overview.fleet.nodes.size() > 1 && diagnosis.books.slots > 0;

  if (auto costs = CostSection(diagnosis, evidence.prices))
    view.sections.insert(view.sections.begin(), std::move(*costs));
  if (auto incidents = IncidentSection(evidence.records, evidence.faults))
    view.sections.push_back(std::move(*incidents));
  if (report::Section maps = CoolingMaps(diagnosis.cooling); !maps.blocks.empty())
    view.sections.push_back(std::move(maps));
  if (!evidence.fleet.empty()) AppendSections(WholeFleetSections(evidence.fleet, summary), view);
  AddStories(evidence, diagnosis, summary, events, overview, view);
}

void AddJobPage(const Evidence& evidence, const Diagnosis& diagnosis, const diagnose::JobStory& story,
                report::View& view) {
  report::Overview& overview = StartOverview(evidence, diagnosis, view);
  overview.headline = view.title;
  overview.remarks = {view.answer.front()};
  overview.left_out = {
      "This page has only what concerns the job. For the whole fleet, run the same command without --job."};
  std::set<std::uint32_t> machines;
  for (const std::uint32_t run : story.runs) {
    for (const std::uint32_t node : evidence.records.jobs.jobs[run].nodes)
      machines.insert(diagnosis.cluster.MachineOfNode(node));
  }
  const std::vector<MachineEvents> events = EventsByMachine(evidence, diagnosis);
  overview.fleet = PictureOf(evidence, diagnosis, events, {machines.begin(), machines.end()}, diagnosis.books.period);
  overview.fleet.is_mapped = false;
  // Other jobs' findings are gone from this diagnosis, so the GPUs that it never held would look healthier than they
  // were.
  const auto is_own = [&](const Phase& phase) { return phase.run && std::ranges::count(story.runs, *phase.run) > 0; };
  for (report::FleetNode& node : overview.fleet.nodes) {
    for (std::size_t slot = 0; slot < node.gpus.size(); ++slot) {
      const auto is_its_finding = [&](const report::FleetMark& mark) { return mark.gpu == slot && mark.finding; };
      if (std::ranges::none_of(node.gpus[slot].phases, is_own) && std::ranges::none_of(node.marks, is_its_finding))
        node.gpus[slot].phases.clear();
    }
  }

  AppendSections(GpuStories(evidence, diagnosis, events), view);
  if (story.trace != nullptr) AppendSections(TracedJobSections({story.trace, 1}), view);
  const auto was_seen = [&](std::uint32_t run) {
    return diagnosis.books.runs[run].Seen() || diagnosis.books.runs[run].unknown_s > 0;
  };
  if (std::ranges::none_of(story.runs, was_seen)) {
    overview.remarks.emplace_back("No telemetry covers it, so there are no charts of its nodes.");
    return;
  }
  std::vector<report::Section> hosts =
      HostSections(evidence.fleet, telemetry::Summarize(evidence.fleet), diagnosis.findings, "",
                   [&](std::size_t host) { return machines.contains(static_cast<std::uint32_t>(host)); });
  MarkIncidents(evidence, diagnosis, events, hosts);
  AppendSections(std::move(hosts), view);
}

}  // namespace gputriage::views
