#include "faults/analysis/offenders.h"

#include <algorithm>

#include "stats/counts.h"

namespace gputriage::faults {

bool CountsAgainstCard(const Incident& incident) {
  return incident.origin != Origin::kHost &&
         (incident.action != Action::kNone || incident.cause.category == Category::kMemory);
}

OffenderTest TestOffender(std::uint64_t own, std::uint64_t total, std::size_t fleet_gpus) {
  constexpr std::size_t kLeastIncidents = 3;
  constexpr double kSignificance = 0.01;
  const auto fleet = static_cast<double>(fleet_gpus);
  const double chance = fleet > 1 ? std::min(1.0, fleet * stats::BinomialTail(own, total, 1 / fleet)) : 1;
  return {chance, own >= kLeastIncidents && chance < kSignificance};
}

std::vector<FaultyDevice> FindFaultyDevices(const std::vector<Incident>& incidents, const KernelLog& log,
                                            const Observation& observation) {
  std::vector<std::optional<std::size_t>> by_card(log.devices.size());
  std::vector<FaultyDevice> faulty;
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < incidents.size(); ++i) {
    if (incidents[i].origin > Origin::kUnknown) continue;
    std::optional<std::size_t>& at = by_card[incidents[i].cause.card];
    if (!at) {
      at = faulty.size();
      faulty.emplace_back();
    }
    faulty[*at].incidents.push_back(i);
    total += CountsAgainstCard(incidents[i]) ? 1 : 0;
  }
  // Where the fleet is not known, the devices that failed are the fewest that it can have, which errs towards chance.
  const auto fleet = std::max<std::size_t>(observation.gpus.value_or(0), faulty.size());
  for (FaultyDevice& device : faulty) {
    std::ranges::stable_sort(device.incidents, std::less(),
                             [&](std::size_t i) { return std::pair(incidents[i].cause.clock, incidents[i].first); });
    device.device = incidents[device.incidents.back()].cause.device;
    const auto own = static_cast<std::size_t>(
        std::ranges::count_if(device.incidents, [&](std::size_t i) { return CountsAgainstCard(incidents[i]); }));
    const OffenderTest test = TestOffender(own, total, fleet);
    device.chance = test.chance;
    device.is_repeat_offender = test.is_offender;
  }
  std::ranges::stable_sort(faulty, std::greater(), [](const FaultyDevice& device) { return device.incidents.size(); });
  return faulty;
}

}  // namespace gputriage::faults
