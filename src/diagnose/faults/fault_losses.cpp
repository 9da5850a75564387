#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "diagnose/faults/fault_case.h"
#include "diagnose/jobs/rhythm.h"
#include "diagnose/outputs/job_account.h"

namespace gputriage::diagnose {
namespace {

void ClaimLostWork(const Evidence& evidence, const ledger::Cluster& cluster, const faults::KilledJob& killed,
                   KilledJobNote& note, Finding& finding) {
  const Allocation& job = evidence.records.jobs.jobs[killed.job];
  const auto run = static_cast<std::uint32_t>(killed.job);
  const TimeNs ended = faults::FailureTime(job).value_or(0);
  const TimeNs stopped = killed.direct ? ended : evidence.faults.incidents[killed.incident].first;
  if (!killed.gpu_hours_lost || !job.start) return;
  TimeNs since = killed.by_checkpoint_interval ? stopped - FromSeconds(killed.lost_s) : *job.start;
  const std::optional<TimeNs> logged =
      job.output ? JobAccount(evidence.records.outputs[*job.output], evidence.records.jobs, run).LastCheckpoint(stopped)
                 : std::nullopt;
  if (logged) {
    since = *logged;
    note.since = LostSince::kCheckpointLogged;
  } else if (const auto checkpoint = LastCheckpoint(cluster, job, run, stopped)) {
    since = *checkpoint;
    note.since = LostSince::kCheckpointSeen;
  }
  note.lost_s = ToSeconds(stopped - since);
  finding.claims.push_back({.line = LedgerLine::kLost, .when = {since, stopped}, .run = run});
  if (stopped < ended) finding.claims.push_back({.line = LedgerLine::kHung, .when = {stopped, ended}, .run = run});
  // The GPU that killed it may be gone from the telemetry.
  const Interval lost{std::max(since, evidence.window.since.value_or(since)), ended};
  if (const std::uint32_t unbooked = cluster.GpusWithoutSlot(run))
    finding.gpu_hours_lost = finding.gpu_hours_lost.value_or(0) + unbooked * job.card_share * lost.Hours();
  finding.basis =
      std::max(finding.basis, note.since == LostSince::kJobStart ? Basis::kUpperBound : Basis::kExtrapolated);
}

// Until the first sign of a repair, and for as long as the log goes on without one.
void ClaimTimeOffTheBus(const Evidence& evidence, const ledger::Cluster& cluster, const faults::Incident& incident,
                        Finding& finding) {
  const LoggedDevice& device = evidence.records.log.devices[incident.cause.device];
  const std::optional<std::uint32_t> number = cluster.Find(device.host);
  if (!number || !incident.Has(kOffTheBusXid) || incident.cause.clock != LogClock::kUtc) return;
  const ledger::Machine& machine = cluster.machines[*number];
  const std::optional<std::uint32_t> card = machine.FindGpu(device.identity);
  if (machine.log == nullptr || machine.log->covered.empty() || machine.slot_count == 0 ||
      (machine.slots.Count() > 0 && !card))
    return;
  Interval gone{incident.first, machine.log->covered.back().until};
  const auto end_at = [&](TimeNs time) { gone.until = time > incident.last ? std::min(gone.until, time) : gone.until; };
  for (const auto& [clock, time] : machine.log->restarts) {
    if (clock == LogClock::kUtc) end_at(time);
  }
  for (const ledger::Stay& stay : machine.stays) end_at(stay.when.from);
  if (card) {
    // Before the telemetry begins, nothing shows when a GPU that it then finds at work was mended.
    if (!machine.HasDatedTelemetry() || !machine.Track().Whole().Touches({incident.first, incident.first})) return;
    const std::vector<std::uint32_t>& cards = machine.slots.cards[machine.slots.of_device[*card]];
    for (telemetry::RoundReader round(machine.Track(), gone.from); round.Next() && round.When().from < gone.until;) {
      if (std::ranges::any_of(cards, [&](std::uint32_t i) { return round[i].is_fresh && round[i].IsLive(); }) &&
          round.When().from > gone.from)
        gone.until = round.When().from;
    }
  } else if (gone.until == machine.log->covered.back().until && gone.DurationS() > 0) {
    finding.basis = Basis::kUpperBound;  // a reset leaves no line
  }
  if (gone.DurationS() >= kLeastJudgedS)
    finding.claims.push_back({LedgerLine::kDown, gone, 1, number, card ? machine.slots.of_device[*card] : 0});
}

}  // namespace

void ClaimLosses(const Evidence& evidence, const ledger::Cluster& cluster, FaultCase& fault) {
  for (std::size_t i = 0; i < fault.killed.size(); ++i)
    ClaimLostWork(evidence, cluster, *fault.killed[i], fault.Facts().killed_jobs[i], fault.finding);
  for (const std::size_t i : fault.faulty->incidents) {
    if (!evidence.clocks_disagree.logs_and_telemetry)
      ClaimTimeOffTheBus(evidence, cluster, evidence.faults.incidents[i], fault.finding);
  }
}

}  // namespace gputriage::diagnose
