#include "cli/host_loads.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/parallel.h"
#include "ledger/activity.h"
#include "ledger/survey.h"

namespace gputriage::cli {
namespace {

constexpr std::size_t kMostHostsOfAKind = 64;

clocks::HostLoad LoadOf(const ledger::Machine& machine) {
  ledger::Activity activity = ActivityOf(machine);
  clocks::HostLoad load{.host = machine.name, .observed = std::move(activity.observed), .pace_s = activity.pace_s};
  for (ledger::SlotActivity& slot : activity.slots) load.at_work.push_back(Unite(std::move(slot.uses)));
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
