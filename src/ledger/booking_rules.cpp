#include "ledger/booking_rules.h"

namespace gputriage::ledger {

LedgerLine LineOf(const Stretch& stretch, Doing doing, const std::optional<Interval>& recorded) {
  using enum LedgerLine;
  if (const Claimant* down = stretch.On(kDown); down != nullptr && down->claim->slot) return kDown;
  // Where no record says who held a GPU, it counts as held while it works or has memory in use.
  if (!stretch.tenancy && doing != Doing::kWork && doing != Doing::kParked) {
    if (stretch.is_out_of_service) return kDown;
    return doing == Doing::kEmpty || stretch.is_powered_down || (recorded && recorded->Contains(stretch.when.from))
               ? kUnallocated
               : kUnobserved;
  }
  if (stretch.On(kHung) != nullptr) return kHung;
  if (doing <= Doing::kParked) return kIdle;
  if (stretch.On(kLost) != nullptr) return kLost;
  if (stretch.On(kSlowed) != nullptr && (doing == Doing::kWork || stretch.On(kSlowed)->claim->is_traced))
    return kSlowed;
  return doing == Doing::kWork && stretch.On(kUnobserved) == nullptr ? kWorking : kUnobserved;
}

std::optional<std::uint32_t> HolderOf(const Stretch& stretch) {
  // Without readings, it does not matter which GPUs a job held.
  const bool is_known = stretch.tenancy && (stretch.tenancy->holding != Holding::kUnknown || stretch.time.seen_s == 0);
  return is_known ? std::optional(stretch.tenancy->run) : std::nullopt;
}

std::vector<std::vector<Claimant>> ClaimantsByMachine(const Cluster& cluster, const JobTable& jobs,
                                                      const std::vector<Finding>& findings) {
  std::vector<std::vector<Claimant>> claimants(cluster.machines.size());
  for (std::size_t finding = 0; finding < findings.size(); ++finding) {
    for (const Claim& claim : findings[finding].claims) {
      if (claim.machine) claimants[*claim.machine].push_back({&claim, finding});
      if (claim.machine || !claim.run) continue;
      for (const std::uint32_t node : jobs.jobs[*claim.run].nodes)
        claimants[cluster.MachineOfNode(node)].push_back({&claim, finding});
    }
  }
  return claimants;
}

}  // namespace gputriage::ledger
