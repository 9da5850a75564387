#include "telemetry/fleet_saving.h"

#include "stats/welch.h"

namespace gputriage::telemetry {

FleetSaving ProjectYear(const Comparison& comparison, const FleetAssumptions& fleet) {
  constexpr double kHoursPerYear = 8760;
  const double kwh_per_w = fleet.nodes * fleet.busy_share * kHoursPerYear / 1000;
  const auto repeats_kwh = [&](const Side& side, double pue) {
    std::vector<double> values;
    for (const RunRow* row : side.rows) {
      if (row->metrics.contains("mean_node_power_w"))
        values.push_back(row->metrics.at("mean_node_power_w") * pue * kwh_per_w);
    }
    return values;
  };
  FleetSaving saving;
  std::vector<double> by_pair_kwh;
  for (const Pair& pair : comparison.pairs) {
    const std::vector<double> before = repeats_kwh(pair.baseline, fleet.baseline_pue);
    const std::vector<double> after = repeats_kwh(pair.other, fleet.other_pue);
    if (before.empty() || after.empty()) continue;
    by_pair_kwh.push_back(stats::Mean(before) - stats::Mean(after));
    saving.kwh = {stats::Mean(by_pair_kwh),
                  by_pair_kwh.size() > 1 ? stats::MeanInterval(by_pair_kwh) : stats::WelchInterval(before, after)};
  }
  if (saving.kwh.value && fleet.price_per_kwh) saving.cost = *saving.kwh.value * *fleet.price_per_kwh;
  if (saving.kwh.value && fleet.co2_kg_per_kwh) saving.co2_kg = *saving.kwh.value * *fleet.co2_kg_per_kwh;
  return saving;
}

}  // namespace gputriage::telemetry
