#include "cli/host_loads.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <set>
#include <utility>

#include "base/parallel.h"
#include "ledger/activity.h"
#include "ledger/survey.h"

namespace gputriage::cli {
namespace {

constexpr std::size_t kMostHostsOfAKind = 64;

// When a GPU's power left one level for another.
void AddPowerSteps(const telemetry::Track& track, std::vector<TimeNs>& changes) {
  constexpr std::size_t kLevelReadings = 4;
  constexpr float kLeastStep = 0.05F;
  std::vector<std::deque<std::pair<float, TimeNs>>> latest(track.devices.size());
  for (telemetry::RoundReader round(track); round.Next();) {
    for (std::size_t i = 0; i < latest.size(); ++i) {
      if (!round[i].is_fresh || std::isnan(round[i][Metric::kPowerW])) continue;
      auto& readings = latest[i];
      readings.emplace_back(round[i][Metric::kPowerW], round.When().from);
      if (readings.size() < 2 * kLevelReadings) continue;
      const auto middle = readings.begin() + kLevelReadings;
      const auto [low_before, high_before] = std::minmax_element(readings.begin(), middle);
      const auto [low_after, high_after] = std::minmax_element(middle, readings.end());
      if (high_before->first < (1 - kLeastStep) * low_after->first ||
          high_after->first < (1 - kLeastStep) * low_before->first)
        changes.push_back(middle->second);
      readings.pop_front();
    }
  }
}

// On a node that is always busy, one job still differs from the next.
std::vector<TimeNs> LevelChanges(const ledger::Machine& machine, const ledger::Activity& activity) {
  std::vector<TimeNs> changes;
  for (const ledger::SlotActivity& slot : activity.slots) {
    for (std::size_t i = 1; i < slot.uses.size(); ++i) {
      if (slot.uses[i - 1].until == slot.uses[i].from) changes.push_back(slot.uses[i].from);
    }
  }
  AddPowerSteps(machine.Track(), changes);
  std::ranges::sort(changes);
  return changes;
}

clocks::HostLoad LoadOf(const ledger::Machine& machine) {
  ledger::Activity activity = ActivityOf(machine);
  clocks::HostLoad load{.host = machine.name, .observed = std::move(activity.observed), .pace_s = activity.pace_s};
  std::size_t pauses = 0;
  for (const ledger::SlotActivity& slot : activity.slots) {
    load.at_work.push_back(Unite(slot.uses));
    pauses = std::max(pauses, load.at_work.back().size() - std::min(load.at_work.back().size(), load.observed.size()));
  }
  const auto is_seen = [&](const ledger::Stay& stay) { return machine.Track().Whole().Contains(stay.when.from); };
  if (std::cmp_less(4 * pauses, std::ranges::count_if(machine.stays, is_seen)))
    load.changes = LevelChanges(machine, activity);
  const ledger::Survey survey = SurveyHost(machine);
  for (const ledger::Silence& silence : survey.silences) load.outages.push_back(silence.When());
  for (std::size_t i = 1; i < load.observed.size(); ++i)
    load.outages.push_back({load.observed[i - 1].until, load.observed[i].from});
  std::ranges::sort(load.outages);
  return load;
}

}  // namespace

std::vector<clocks::HostLoad> HostLoads(const telemetry::Fleet& fleet, const FaultRecords& records) {
  const ledger::Cluster cluster(fleet, records);
  std::set<const ledger::Machine*> with_errors;
  for (const LoggedDevice& device : records.log.devices) with_errors.insert(cluster.Named(device.host));
  std::array<std::vector<const ledger::Machine*>, 2> kinds;  // without errors, and with
  for (const ledger::Machine& machine : cluster.machines) {
    if (machine.HasDatedTelemetry() && (machine.log != nullptr || !machine.stays.empty() || !machine.outages.empty()))
      kinds.at(with_errors.count(&machine)).push_back(&machine);
  }
  std::vector<const ledger::Machine*> chosen;
  for (const auto& kind : kinds) {
    for (std::size_t i = 0; i < kind.size(); i += 1 + kind.size() / kMostHostsOfAKind) chosen.push_back(kind[i]);
  }
  std::vector<clocks::HostLoad> loads(chosen.size());
  ParallelFor(chosen.size(), [&](std::size_t i) { loads[i] = LoadOf(*chosen[i]); });
  return loads;
}

}  // namespace gputriage::cli
