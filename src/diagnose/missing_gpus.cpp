#include "diagnose/missing_gpus.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "diagnose/coverage.h"
#include "diagnose/gpus/gpu_rule.h"
#include "ledger/activity.h"

namespace gputriage::diagnose {
namespace {

using ledger::Machine;
using ledger::Silence;

constexpr std::uint64_t kLeastMissedReadings = 3;
constexpr double kLeastBreakS = 300;  // for a GPU that comes back
constexpr std::size_t kHostsOfOneType = 3;

bool IsTelling(const Silence& silence, double pace_s) {
  return silence.is_stale ||
         (silence.rounds >= kLeastMissedReadings &&
          silence.DurationS() >= std::max(silence.returned ? kLeastBreakS : kLeastJudgedS, 2.5 * pace_s));
}

// It has worked since, or has answered for an hour. One that keeps going away must stay for a week.
bool IsBack(const Machine& machine, const std::vector<const Silence*>& silences) {
  constexpr std::size_t kRecurring = 3;
  const Silence& last = *silences.back();
  if (!last.returned) return false;
  const TimeNs back_ns = machine.Track().rounds.last_time - *last.returned;
  if (silences.size() >= kRecurring) return back_ns >= 7 * kNsPerDay;
  if (back_ns >= kNsPerHour) return true;
  const std::vector<Interval> at_work = ActivityOf(machine).slots[last.slot].at_work;
  return !at_work.empty() && at_work.back().until > *last.returned;
}

Finding AbsenceFinding(const Machine& machine, std::uint32_t number, const std::vector<const Silence*>& silences) {
  const Silence& last = *silences.back();
  Absence absence{.episodes = silences.size(), .has_returned = last.returned.has_value()};
  Finding finding = FindingOn(*machine.digest, machine.Track().devices[last.device].identity, Kind::kMissingGpu,
                              Severity::kWarning, silences.front()->When().Spanning(last.When()));
  for (const Silence* silence : silences) {
    absence.duration_s += silence->DurationS();
    absence.is_stale = absence.is_stale || silence->is_stale;
    for (const Interval& span : silence->spans)
      finding.claims.push_back({LedgerLine::kDown, span, 1, number, silence->slot});
  }
  finding.symptom = absence;
  finding.remedy = Remedy::kFindGpu;
  finding.basis = absence.is_stale ? Basis::kMeasured : Basis::kExtrapolated;
  finding.gpus_at_stake = last.returned ? 0 : 1;
  if (absence.is_stale) {
    finding.kind = Kind::kGpuFault;
    finding.cause = Cause::kHardware;
    finding.severity = last.returned ? Severity::kWarning : Severity::kCritical;
    finding.remedy = last.returned ? Remedy::kCheckThatItWorks : Remedy::kPowerCycle;
  }
  if (IsBack(machine, silences)) finding.Resolve(Resolution::kCameBack);
  return finding;
}

// Only its time inside the period has a cost.
Finding VanishedFinding(ledger::Cluster& cluster, std::uint32_t number, const ledger::Survey& survey,
                        const telemetry::EarlierGpu& gpu) {
  const Machine& machine = cluster.machines[number];
  const Interval gone{gpu.seen.until + FromSeconds(survey.pace_s), machine.Track().Whole().until};
  Finding finding = FindingOn(*machine.digest, gpu.identity, Kind::kMissingGpu, Severity::kWarning, gone);
  const std::uint32_t slot = cluster.AddSlot(number);
  for (const Interval& span : survey.observed) finding.claims.push_back({LedgerLine::kDown, span, 1, number, slot});
  finding.symptom = Absence{.duration_s = gone.DurationS(), .episodes = 1};
  finding.remedy = Remedy::kFindGpu;
  finding.basis = Basis::kExtrapolated;
  finding.gpus_at_stake = 1;
  return finding;
}

std::size_t KnownGpus(const Machine& machine) { return machine.slots.Count() + machine.digest->vanished.size(); }

std::vector<int> SkippedIndexes(const telemetry::HostDigest& host, std::size_t usual) {
  std::set<int> present;
  for (const telemetry::DeviceDigest& gpu : host.gpus.devices) {
    if (gpu.identity.index) present.insert(*gpu.identity.index);
  }
  for (const telemetry::EarlierGpu& gpu : host.vanished) {
    if (gpu.identity.index) present.insert(*gpu.identity.index);
  }
  std::vector<int> skipped;
  for (int index = 0; !present.empty() && index < *present.rbegin() && index < static_cast<int>(usual); ++index) {
    if (!present.contains(index)) skipped.push_back(index);
  }
  return skipped;
}

using HostsByCount = std::map<std::size_t, std::size_t>;

std::optional<Finding> FindShortage(ledger::Cluster& cluster, std::uint32_t number, const ledger::Survey& survey,
                                    const HostsByCount& peers) {
  const auto [usual, usual_hosts] = *std::ranges::max_element(
      peers, std::less(), [](const auto& entry) { return std::pair(entry.second, entry.first); });
  const Machine& machine = cluster.machines[number];
  const std::size_t count = KnownGpus(machine);
  if (count >= usual) return std::nullopt;
  Shortage shortage{count, usual, usual_hosts, false, SkippedIndexes(*machine.digest, usual)};
  // Among nodes of many sizes, the commonest is no norm.
  std::size_t no_smaller = 0;
  for (auto size = peers.find(count); size != peers.end(); ++size) no_smaller += size->second;
  const bool is_norm = 2 * usual_hosts >= no_smaller;
  shortage.may_be_smaller_type =
      shortage.skipped_indexes.empty() &&
      (!is_norm || count * 2 <= usual || (count % 2 == 0 && peers.at(count) >= kHostsOfOneType));
  if (shortage.may_be_smaller_type && peers.at(count) > 1) return std::nullopt;

  Finding finding =
      FindingOn(*machine.digest, {}, Kind::kMissingGpu,
                shortage.may_be_smaller_type ? Severity::kInfo : Severity::kWarning, machine.Track().Whole());
  // Without a hole in the numbers there is no telling which: the driver renumbers the GPUs that it finds.
  if (shortage.skipped_indexes.size() == 1 && count + 1 == usual) finding.gpu.index = shortage.skipped_indexes.front();
  finding.remedy = Remedy::kFindGpu;
  while (!shortage.may_be_smaller_type && machine.slot_count < usual) {
    const std::uint32_t slot = cluster.AddSlot(number);
    for (const Interval& span : survey.observed) finding.claims.push_back({LedgerLine::kDown, span, 1, number, slot});
    finding.basis = Basis::kExtrapolated;
    ++finding.gpus_at_stake;
  }
  finding.symptom = std::move(shortage);
  return finding;
}

}  // namespace

Check CheckMissingGpus(ledger::Cluster& cluster, std::span<const ledger::Survey> surveys,
                       std::vector<Finding>& findings) {
  const auto model_of = [&](std::size_t i) {
    return std::string_view(cluster.machines[i].Track().devices.front().identity.model);
  };
  std::map<std::string_view, HostsByCount> by_model;
  for (std::size_t i = 0; i < surveys.size(); ++i) {
    if (!surveys[i].gpus.empty() && !cluster.machines[i].digest->is_filtered)
      ++by_model[model_of(i)][KnownGpus(cluster.machines[i])];
  }
  const std::size_t before = findings.size();
  std::size_t with_peers = 0;
  for (std::uint32_t i = 0; i < surveys.size(); ++i) {
    if (surveys[i].gpus.empty() || cluster.machines[i].digest->is_filtered) continue;
    std::map<std::uint32_t, std::vector<const Silence*>> by_card;
    for (const Silence& silence : surveys[i].silences) {
      if (IsTelling(silence, surveys[i].pace_s)) by_card[silence.device].push_back(&silence);
    }
    for (const auto& [card, silences] : by_card) findings.push_back(AbsenceFinding(cluster.machines[i], i, silences));
    for (const telemetry::EarlierGpu& gpu : cluster.machines[i].digest->vanished)
      findings.push_back(VanishedFinding(cluster, i, surveys[i], gpu));
    const HostsByCount& peers = by_model.at(model_of(i));
    if (peers.size() > 1 || peers.begin()->second > 1) ++with_peers;
    if (auto finding = FindShortage(cluster, i, surveys[i], peers)) findings.push_back(std::move(*finding));
  }
  const auto hosts = std::ranges::count_if(surveys, [](const ledger::Survey& survey) { return !survey.gpus.empty(); });
  Check check = Covered(
      Kind::kMissingGpu, with_peers, static_cast<std::size_t>(hosts), "host",
      "the whole log of another host with the same model; without one, only a GPU that vanishes mid-log is seen");
  if (findings.size() > before) check.status = CheckStatus::kFound;
  return check;
}

}  // namespace gputriage::diagnose
