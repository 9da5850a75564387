#include "diagnose/diagnose.h"

#include <algorithm>
#include <map>
#include <string>
#include <tuple>

#include "base/parallel.h"
#include "diagnose/cooling_findings.h"
#include "diagnose/faults/fault_findings.h"
#include "diagnose/gpus/gpu_checks.h"
#include "diagnose/health/health.h"
#include "diagnose/join/heat_cost.h"
#include "diagnose/join/node_wide.h"
#include "diagnose/join/racks.h"
#include "diagnose/join/slow_workers.h"
#include "diagnose/join/waiting.h"
#include "diagnose/log_gaps.h"
#include "diagnose/missing_gpus.h"
#include "diagnose/outputs/outputs.h"
#include "diagnose/waste/waste.h"

namespace gputriage::diagnose {
namespace {

void Append(std::vector<Check> checks, Diagnosis& diagnosis) {
  std::ranges::move(checks, std::back_inserter(diagnosis.checks));
}

void ForgetJobs(ledger::Cluster& cluster) {
  cluster.jobs_span.reset();
  for (ledger::Machine& machine : cluster.machines) {
    machine.stays.clear();
    machine.outages.clear();
    machine.slot_count = static_cast<std::uint32_t>(machine.slots.Count());
  }
}

// A card's faults follow it. What else was wrong in a slot ends when another card takes its place.
void ResolveReplacedCards(const ledger::Cluster& cluster, std::vector<Finding>& findings) {
  for (Finding& finding : findings) {
    const ledger::Machine* machine = cluster.Named(finding.host);
    const auto device = machine != nullptr ? machine->FindGpu(finding.gpu) : std::nullopt;
    if (device && machine->slots.cards[machine->slots.of_device[*device]].back() != *device)
      finding.Resolve(Resolution::kCardReplaced);
  }
}

}  // namespace

void Address(const ledger::Cluster& cluster, std::optional<Scheduler> scheduler, std::vector<Finding>& findings) {
  std::map<std::string, int> ids;
  for (Finding& finding : findings) {
    const ledger::Machine* machine = cluster.Named(finding.host);
    const bool in_slurm = machine != nullptr && !machine->slurm_name.empty();
    const telemetry::HostDigest* digest = machine != nullptr ? machine->digest : nullptr;
    const bool has_pods = machine != nullptr && (machine->in_kubernetes || (digest != nullptr && digest->runs_pods));
    // Waste comes with the scheduler of its own record.
    if (finding.kind < Kind::kHungJob)
      finding.scheduler = scheduler.value_or(!in_slurm && has_pods ? Scheduler::kKubernetes : Scheduler::kSlurm);
    finding.node = finding.host;
    if (finding.scheduler == Scheduler::kKubernetes) {
      if (digest != nullptr && !digest->full_name.empty()) finding.node = digest->full_name;
    } else if (in_slurm) {
      finding.node = machine->slurm_name;
    } else if (const std::string short_name = ShortHostName(finding.host);
               machine == nullptr || cluster.Named(short_name) == machine) {
      finding.node.resize(short_name.size());  // Slurm goes by short names, unless two hosts share one
    }
    finding.namesakes = ids[finding.Id()]++;
  }
}

void PutCostliestFirst(std::vector<Finding>& findings) {
  RankFindings(findings);
  SortFindings(findings, [](const Finding& finding) {
    return std::tuple(finding.NeedsAction(), finding.severity != Severity::kInfo, finding.cost.value_or(0),
                      finding.gpu_hours_lost.value_or(0));
  });
}

Diagnosis Diagnose(const Evidence& evidence, const std::vector<std::uint32_t>& only_runs) {
  Diagnosis diagnosis{.cluster = ledger::Cluster(evidence.fleet, evidence.records)};
  ledger::Cluster& cluster = diagnosis.cluster;
  std::vector<Finding>& findings = diagnosis.findings;
  if (evidence.clocks_disagree.jobs_and_telemetry) ForgetJobs(cluster);

  std::vector<ledger::Survey> surveys(evidence.fleet.size());
  ParallelFor(surveys.size(), [&](std::size_t i) { surveys[i] = SurveyHost(cluster.machines[i]); });
  std::vector<const telemetry::HostDigest*> hosts;
  for (const telemetry::HostDigest& host : evidence.fleet) hosts.push_back(&host);
  diagnosis.cooling = thermal::AssessCooling(hosts);

  Append(CheckEachGpu(cluster, surveys, findings), diagnosis);
  ResolveReplacedCards(cluster, findings);
  JoinNodeWide(cluster, findings);
  Append(CheckCooling(diagnosis.cooling, findings, FalseAlarms::kPerFleet), diagnosis);
  AddHeatCosts(cluster, surveys, findings);
  diagnosis.checks.push_back(CheckMissingGpus(cluster, surveys, findings));
  diagnosis.checks.push_back(CheckLogGaps(evidence.fleet, surveys, findings));
  ResolveReplacedCards(cluster, findings);
  Append(CheckFaults(evidence, cluster, findings), diagnosis);
  JoinNodeWide(cluster, findings);
  Append(CheckHealth(evidence, cluster, findings), diagnosis);
  AddWaitingGpus(evidence.records.jobs, cluster, findings);
  diagnosis.checks.push_back(CheckTracedJobs(evidence, cluster, findings));
  JoinRacks(cluster, diagnosis.cooling, findings);
  diagnosis.checks.push_back(CheckWaste(evidence, cluster, surveys, findings));
  Append(CheckJobOutputs(evidence, cluster, findings), diagnosis);
  CheckFailingNodes(evidence, cluster, findings);
  CheckDrains(evidence, cluster, findings);
  std::ranges::copy(evidence.facts.findings, std::back_inserter(findings));

  diagnosis.books =
      Book(cluster, evidence.records.jobs,
           {evidence.window, evidence.prices, only_runs, evidence.wants_postings, evidence.cuts_of}, findings);
  PutCostliestFirst(findings);
  Address(cluster, evidence.scheduler, findings);

  const auto ran = [](const Check& check) { return check.status != CheckStatus::kNotChecked; };
  const auto is_hole = [](const Finding& finding) {
    return (finding.kind == Kind::kLogGap && finding.severity != Severity::kInfo) ||
           (std::holds_alternative<JobFailure>(finding.symptom) && finding.cause == Cause::kUnknown);
  };
  diagnosis.conclusive = std::ranges::any_of(diagnosis.checks, ran) && std::ranges::none_of(findings, is_hole);
  return diagnosis;
}

}  // namespace gputriage::diagnose
