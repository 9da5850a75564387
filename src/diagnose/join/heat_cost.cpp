#include "diagnose/join/heat_cost.h"

#include <cstdint>
#include <optional>

#include "ledger/clock_norms.h"

namespace gputriage::diagnose {

void AddHeatCosts(const ledger::Cluster& cluster, std::span<const ledger::Survey> surveys,
                  std::vector<Finding>& findings) {
  constexpr double kLeastShare = 0.02;
  std::optional<ledger::ClockNorms> norms;
  for (Finding& finding : findings) {
    const bool is_hot = finding.kind == Kind::kHotGpu || finding.kind == Kind::kLowThermalMargin;
    const auto number =
        is_hot && finding.NeedsAction() && finding.claims.empty() ? cluster.Find(finding.host) : std::nullopt;
    if (!number || !cluster.machines[*number].HasDatedTelemetry()) continue;
    const ledger::Machine& machine = cluster.machines[*number];
    const std::optional<std::uint32_t> device = machine.FindGpu(finding.gpu);
    if (!device) continue;
    if (!norms) norms.emplace(cluster, surveys);
    const ledger::Load& load = surveys[*number].gpus[*device].load;
    const auto peer = norms->Of(machine.Track().devices[*device]).PeersOf(load.usual_power_w, /*at_cap=*/false);
    const double share = peer && load.usual_clock_mhz > 0 ? 1 - load.usual_clock_mhz / peer->clock_mhz : 0;
    // A larger deficit has been judged by itself, and was found to have another explanation.
    if (!peer || share < kLeastShare || share >= kLeastClockDeficit) continue;
    finding.Absorb({.kind = Kind::kClockDeficit,
                    .severity = Severity::kWarning,
                    .cause = Cause::kHeat,
                    .host = finding.host,
                    .gpu = finding.gpu,
                    .symptom = ClockDeficit{load.duration_s, 1, load.usual_clock_mhz, load.usual_power_w,
                                            ClockDeficit::Peers::kFleet, peer->clock_mhz, peer->power_w},
                    .claims = {{LedgerLine::kSlowed, finding.Seen().value_or(Interval()), share, number,
                                machine.slots.of_device[*device]}},
                    .basis = Basis::kExtrapolated,
                    .gpus_at_stake = share});
  }
}

}  // namespace gputriage::diagnose
