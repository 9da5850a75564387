#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "faults/analysis/job_blame.h"
#include "ledger/tenancy.h"

namespace gputriage::diagnose {

// Says which job held a GPU of the kernel log. The log gives its address, and records give UUIDs or numbers, so the
// telemetry or the inventory may be needed to join them.
class GpuHolders {
 public:
  GpuHolders(const telemetry::Fleet& fleet, const FaultRecords& records, bool may_use_load)
      : fleet_(fleet), records_(records), may_use_load_(may_use_load && !fleet.empty()) {}

  faults::Held Find(std::size_t run, std::uint32_t device, TimeNs time);

 private:
  const GpuIdentity& Identify(std::uint32_t device, const ledger::Machine& machine);
  bool LoadShows(std::size_t run, const ledger::Machine& machine, const GpuIdentity& gpu, TimeNs time);

  const telemetry::Fleet& fleet_;
  const FaultRecords& records_;
  bool may_use_load_;
  // These are made when first needed.
  std::optional<ledger::Cluster> cluster_;
  std::map<std::uint32_t, GpuIdentity> identities_;
  const ledger::Machine* assigned_ = nullptr;
  ledger::Tenancies tenancies_;  // of `assigned_`
};

}  // namespace gputriage::diagnose
