#include "diagnose/join/waiting.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>

#include "base/parallel.h"
#include "diagnose/jobs/rhythm.h"

namespace gputriage::diagnose {
namespace {

constexpr std::size_t kLeastCommonPauses = 2;

// One other node stands for the rest.
bool MovesInStep(const Allocation& job, std::uint32_t run, const ledger::Cluster& cluster,
                 const ledger::Machine& machine, const ledger::Activity& activity, const ledger::Tenancies& tenancies) {
  const auto pauses = CommonPauses(activity, tenancies, run);
  if (job.gpus < 2 || !pauses || pauses->size() < kLeastCommonPauses) return false;
  for (const std::uint32_t node : job.nodes) {
    const ledger::Machine& other = cluster.machines[cluster.MachineOfNode(node)];
    if (&other == &machine || !other.HasDatedTelemetry()) continue;
    const auto others = CommonPauses(ActivityOf(other), AssignSlots(other), run);
    return others && PauseTogether(*pauses, *others, activity.pace_s);
  }
  return std::cmp_greater(job.gpus.value_or(0), job.nodes.size());
}

void AddWaiting(const JobTable& jobs, const ledger::Cluster& cluster, const ledger::Machine& machine,
                Finding& finding) {
  const ledger::Activity activity = ActivityOf(machine);
  const ledger::Tenancies tenancies = AssignSlots(machine);
  std::map<std::uint32_t, bool> in_step;
  std::vector<Claim> added;
  for (const Claim& claim : finding.claims) {
    if (claim.line != LedgerLine::kSlowed || !claim.slot) continue;
    const std::vector<ledger::Tenancy>& own = tenancies[*claim.slot];
    auto held = std::ranges::upper_bound(own, claim.when.from, std::less(),
                                         [](const ledger::Tenancy& tenancy) { return tenancy.when.until; });
    for (; held != own.end() && held->when.from < claim.when.until; ++held) {
      const Allocation& job = jobs.jobs[held->run];
      const auto [known, is_new] = in_step.try_emplace(held->run);
      if (is_new) known->second = MovesInStep(job, held->run, cluster, machine, activity, tenancies);
      if (!known->second) continue;
      if (is_new) finding.job_ids.push_back(job.id);
      added.push_back({.when = claim.when.Within(held->when), .share = claim.share, .run = held->run});
    }
  }
  if (added.empty()) return;
  finding.others_wait = true;
  const double share = std::min(finding.gpus_at_stake, added.back().share);
  finding.gpus_at_stake = std::max(finding.gpus_at_stake, share * jobs.jobs[*added.back().run].gpus.value_or(1));
  finding.claims.insert(finding.claims.end(), added.begin(), added.end());
}

}  // namespace

void AddWaitingGpus(const JobTable& jobs, const ledger::Cluster& cluster, std::vector<Finding>& findings) {
  ParallelFor(findings.size(), [&](std::size_t i) {
    const auto slow = std::ranges::find(findings[i].claims, LedgerLine::kSlowed, &Claim::line);
    if (slow == findings[i].claims.end() || !slow->machine) return;
    const ledger::Machine& machine = cluster.machines[*slow->machine];
    if (!machine.stays.empty() && machine.HasDatedTelemetry()) AddWaiting(jobs, cluster, machine, findings[i]);
  });
}

}  // namespace gputriage::diagnose
