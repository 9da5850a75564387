#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "diagnose/waste/waste.h"

namespace gputriage::diagnose {
namespace {

// Then somebody knows why it is out, and resuming it would be wrong.
bool NamesFaultOrRepair(const Outage& outage) {
  std::string words = " " + ToLower(outage.reason + " " + outage.category);
  std::ranges::replace_if(
      words, [](char c) { return !IsLetter(c); }, ' ');
  constexpr std::array kStems = {" xid",      " ecc",          " rma ",     " nhc",     " fail",       " error",
                                 " fault",    " bad ",         " broken",   " dead",    " repair",     " replac",
                                 " ticket",   " vendor",       " hardware", " maint",   " upgrad",     " not respond",
                                 " notready", " unreach",      " fallen",   " missing", " lower than", " thermal",
                                 " overheat", " decommission", " retired"};
  return std::ranges::any_of(kStems, [&](const char* stem) { return Contains(words + " ", stem); });
}

bool ShowsRepair(const ledger::Machine& machine, TimeNs now) {
  const auto is_recent = [&](const auto& restart) {
    return restart.first == LogClock::kUtc && now - restart.second < kNsPerDay;
  };
  return machine.log != nullptr && std::ranges::any_of(machine.log->restarts, is_recent);
}

}  // namespace

void CheckDrains(const Evidence& evidence, const ledger::Cluster& cluster, std::vector<Finding>& findings) {
  const std::optional<Interval> span = cluster.telemetry_span ? cluster.telemetry_span : cluster.jobs_span;
  std::optional<TimeNs> now = span ? std::optional(span->until) : evidence.faults.observation.last_line;
  for (const Outage& outage : evidence.records.history.outages) {
    if (!span) now = std::max(now, std::optional(outage.end.value_or(outage.start)));
  }
  if (evidence.window.until) now = evidence.window.until;
  std::set<const ledger::Machine*> faulty;
  for (const Finding& finding : findings) {
    if (finding.NeedsAction() && finding.cause != Cause::kWorkload && finding.kind != Kind::kLogGap)
      faulty.insert(cluster.Named(finding.host));
  }
  for (std::uint32_t number = 0; now && number < cluster.machines.size(); ++number) {
    const ledger::Machine& machine = cluster.machines[number];
    const auto open = std::ranges::find_if(machine.outages, [&](const Outage* outage) {
      return outage->start < *now && outage->end.value_or(*now + 1) > *now;
    });
    if (open == machine.outages.end() || (*open)->kind != Outage::Kind::kUnplanned || NamesFaultOrRepair(**open))
      continue;
    const Interval when{(*open)->start, *now};
    if (when.DurationS() < kSecondsPerDay || faulty.contains(&machine) || ShowsRepair(machine, *now)) continue;
    Finding finding{.kind = Kind::kForgottenDrain,
                    .severity = Severity::kWarning,
                    .cause = Cause::kScheduler,
                    .host = machine.name,
                    .symptom = ForgottenDrain{(*open)->reason, when.DurationS()},
                    .remedy = Remedy::kResumeNode,
                    .scheduler = (*open)->scheduler,
                    .claims = {{.line = LedgerLine::kDown, .when = when, .machine = number}},
                    .gpus_at_stake = static_cast<double>(machine.slot_count)};
    finding.SetSeen(when);
    findings.push_back(std::move(finding));
  }
}

}  // namespace gputriage::diagnose
