#include "views/fleet_picture.h"

#include <algorithm>
#include <utility>

#include "base/parallel.h"
#include "base/text.h"
#include "ledger/booking_rules.h"
#include "ledger/courses.h"
#include "report/wording.h"

namespace gputriage::views {
namespace {

// A large fleet is looked at in fewer steps, so that memory and the page stay small.
constexpr std::size_t kStepsOfAllSlots = 800'000;
constexpr std::size_t kFewestSteps = 24;
constexpr std::size_t kMostSteps = 480;
constexpr std::size_t kIncidentsOfAllNodes = 16'000;
constexpr std::size_t kFewestIncidents = 4;

std::optional<std::size_t> LoggedSlot(const ledger::Machine& machine, const GpuIdentity& gpu) {
  const std::optional<std::uint32_t> device = machine.FindGpu(gpu);
  return device ? std::optional<std::size_t>(machine.slots.of_device[*device]) : std::nullopt;
}

class NodePainter {
 public:
  NodePainter(const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis, const ledger::Machine& machine,
              std::vector<ledger::Course> courses)
      : evidence_(evidence), findings_(diagnosis.findings), machine_(machine), node_{machine.name, machine.rack} {
    for (ledger::Course& course : courses) {
      const std::size_t slot = node_.gpus.size();
      const bool is_logged = slot < machine.slots.Count();
      node_.gpus.push_back({is_logged ? machine.Track().devices[machine.slots.cards[slot].back()].identity.Label() : "",
                            is_logged, course.mostly, std::move(course.phases)});
    }
  }

  void AddFinding(std::size_t number) {
    const Finding& finding = findings_[number];
    const bool is_dated = machine_.digest == nullptr || machine_.HasDatedTelemetry();
    node_.marks.push_back({is_dated ? finding.first_seen : std::nullopt, SlotOfFinding(finding),
                           std::string(report::StandingOf(finding)), report::KindInWords(finding.kind), number});
    finding_marks_ = node_.marks.size();
  }

  // After the findings. An incident takes the standing of the finding that tells of it, and its place in time.
  void AddIncident(const faults::Incident& incident) {
    const GpuIdentity& gpu = evidence_.records.log.devices[incident.cause.device].identity;
    report::FleetMark mark{incident.first, LoggedSlot(machine_, gpu), "info", report::DescribeChain(incident.Labels())};
    for (std::size_t i = 0; i < finding_marks_ && !mark.finding && incident.origin != faults::Origin::kUser; ++i) {
      report::FleetMark& told = node_.marks[i];
      const Finding& finding = findings_[told.finding.value_or(0)];
      const std::optional<Interval> seen = finding.Seen();
      const bool is_fault = finding.kind == Kind::kGpuFault || finding.kind == Kind::kRepeatOffender;
      if (!is_fault || !seen || !seen->Touches({incident.first, incident.last}) || !finding.gpu.SameGpu(gpu)) continue;
      mark = {mark.time, told.gpu, told.standing, mark.label, told.finding};
      if (told.time == mark.time) told.time.reset();
    }
    node_.marks.push_back(std::move(mark));
  }

  report::FleetNode Finish() && { return std::move(node_); }

 private:
  // A slot that the telemetry lacks gets its name from the finding that claims it.
  std::optional<std::size_t> SlotOfFinding(const Finding& finding) {
    if (report::PlaceOf(finding) == finding.host) return std::nullopt;
    if (const auto slot = LoggedSlot(machine_, finding.gpu)) return slot;
    for (const Claim& claim : finding.claims) {
      if (!claim.slot || *claim.slot < machine_.slots.Count() || *claim.slot >= node_.gpus.size()) continue;
      report::FleetGpu& gpu = node_.gpus[*claim.slot];
      if (!std::exchange(gpu.is_named, true)) gpu.name = finding.gpu.Label();
      return *claim.slot;
    }
    return std::nullopt;
  }

  const diagnose::Evidence& evidence_;
  const std::vector<Finding>& findings_;
  const ledger::Machine& machine_;
  report::FleetNode node_;
  std::size_t finding_marks_ = 0;
};

// The latest, and of those that a job caused itself only as many as there is room for.
std::vector<const faults::Incident*> IncidentsToMark(const diagnose::Evidence& evidence, const MachineEvents& events,
                                                     std::size_t most) {
  std::vector<const faults::Incident*> incidents;
  for (const std::size_t number : events.incidents) {
    const faults::Incident& incident = evidence.faults.incidents[number];
    if (incident.cause.clock == LogClock::kUtc) incidents.push_back(&incident);
  }
  std::ranges::stable_sort(incidents, std::greater(), [](const faults::Incident* incident) {
    return std::pair(incident->origin != faults::Origin::kUser, incident->first);
  });
  incidents.resize(std::min(incidents.size(), most));
  return incidents;
}

report::FleetJob FleetJobOf(const Allocation& job) {
  std::vector<std::string> words = {job.Owner(), job.state};
  std::erase(words, "");
  return {job.id, Join(words, ", ")};
}

}  // namespace

std::vector<MachineEvents> EventsByMachine(const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis) {
  std::vector<MachineEvents> events(diagnosis.cluster.machines.size());
  for (std::size_t i = 0; i < diagnosis.findings.size(); ++i) {
    for (const std::string& host : report::HostsOf(diagnosis.findings[i])) {
      if (const auto machine = diagnosis.cluster.Find(host)) events[*machine].findings.push_back(i);
    }
  }
  for (std::size_t i = 0; i < evidence.faults.incidents.size(); ++i) {
    const LoggedDevice& device = evidence.records.log.devices[evidence.faults.incidents[i].cause.device];
    if (const auto machine = diagnosis.cluster.Find(device.host)) events[*machine].incidents.push_back(i);
  }
  return events;
}

report::FleetPicture PictureOf(const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis,
                               const std::vector<MachineEvents>& events, std::vector<std::uint32_t> machines,
                               const std::optional<Interval>& whole) {
  const ledger::Cluster& cluster = diagnosis.cluster;
  const auto first_finding = [&](std::uint32_t machine) {
    return events[machine].findings.empty() ? diagnosis.findings.size() : events[machine].findings.front();
  };
  std::erase_if(machines, [&](std::uint32_t machine) {
    return cluster.machines[machine].slot_count == 0 && events[machine].findings.empty();
  });
  std::ranges::sort(machines, [&](std::uint32_t a, std::uint32_t b) {
    return first_finding(a) != first_finding(b) ? first_finding(a) < first_finding(b)
                                                : NaturalLess(cluster.machines[a].name, cluster.machines[b].name);
  });
  std::size_t slots = 1;
  for (const std::uint32_t machine : machines) slots += cluster.machines[machine].slot_count;
  const ledger::CourseOptions options{diagnosis.books.period, whole,
                                      std::clamp(kStepsOfAllSlots / slots, kFewestSteps, kMostSteps)};
  const auto claimants = ledger::ClaimantsByMachine(cluster, evidence.records.jobs, diagnosis.findings);

  report::FleetPicture picture{.whole = whole, .nodes = std::vector<report::FleetNode>(machines.size())};
  for (const std::uint32_t number : machines) {
    const ledger::Machine& machine = cluster.machines[number];
    if (!options.period || !machine.HasDatedTelemetry()) continue;
    const double logged_s = options.period->Within(machine.Track().Whole()).DurationS();
    picture.step_s = std::max(picture.step_s, logged_s / static_cast<double>(options.steps));
  }
  ParallelFor(machines.size(), [&](std::size_t i) {
    const ledger::Machine& machine = cluster.machines[machines[i]];
    NodePainter painter(evidence, diagnosis, machine,
                        diagnosis.books.is_exact ? TraceCourses(cluster, machine, claimants[machines[i]], options)
                                                 : std::vector<ledger::Course>(machine.slot_count));
    for (const std::size_t finding : events[machines[i]].findings) painter.AddFinding(finding);
    const std::size_t most = std::max(kFewestIncidents, kIncidentsOfAllNodes / machines.size());
    for (const faults::Incident* incident : IncidentsToMark(evidence, events[machines[i]], most))
      painter.AddIncident(*incident);
    picture.nodes[i] = std::move(painter).Finish();
  });
  picture.jobs.reserve(evidence.records.jobs.jobs.size());
  for (const Allocation& job : evidence.records.jobs.jobs) picture.jobs.push_back(FleetJobOf(job));
  return picture;
}

}  // namespace gputriage::views
