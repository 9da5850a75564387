#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ledger/stretches.h"
#include "model/finding.h"

// To which line, run and finding a stretch belongs.
namespace gputriage::ledger {

// The first line that fits. `recorded` is when the job records would show any job of the machine.
LedgerLine LineOf(const Stretch& stretch, Doing doing, const std::optional<Interval>& recorded);

// Nothing where nobody held it, or it cannot be told who.
std::optional<std::uint32_t> HolderOf(const Stretch& stretch);

std::vector<std::vector<Claimant>> ClaimantsByMachine(const Cluster& cluster, const JobTable& jobs,
                                                      const std::vector<Finding>& findings);

}  // namespace gputriage::ledger
