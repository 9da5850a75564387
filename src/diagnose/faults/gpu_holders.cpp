#include "diagnose/faults/gpu_holders.h"

#include <algorithm>
#include <utility>

namespace gputriage::diagnose {
namespace {

// Nothing where the two are not named in the same way.
std::optional<bool> IsSameSeat(const ledger::Machine& machine, GpuIdentity seat, const GpuIdentity& gpu) {
  // The driver numbers the GPUs that it finds, so only a UUID leads safely to an address.
  if (const auto card = seat.uuid.empty() ? std::nullopt : machine.FindGpu(seat))
    seat.Complete(machine.Track().devices[*card].identity);
  const bool compares =
      (!seat.uuid.empty() && !gpu.uuid.empty()) || (!seat.pci.empty() && !gpu.pci.empty()) || (seat.index && gpu.index);
  return compares ? std::optional(seat.SameGpu(gpu)) : std::nullopt;
}

}  // namespace

const GpuIdentity& GpuHolders::Identify(std::uint32_t device, const ledger::Machine& machine) {
  const LoggedDevice& logged = records_.log.devices[device];
  const auto [entry, is_new] = identities_.try_emplace(device, logged.identity);
  GpuIdentity& gpu = entry->second;
  if (!is_new) return gpu;
  // Not the UUID: the slot may have had another card by then.
  if (const auto card = machine.FindGpu(gpu)) gpu.Complete({.index = machine.Track().devices[*card].identity.index});
  for (const InventoryRow& row : records_.inventory) {
    if (row.host == logged.host && row.gpu.SameGpu(gpu)) gpu.Complete(row.gpu);
  }
  return gpu;
}

bool GpuHolders::LoadShows(std::size_t run, const ledger::Machine& machine, const GpuIdentity& gpu, TimeNs time) {
  const std::optional<std::uint32_t> card = machine.FindGpu(gpu);
  if (!may_use_load_ || !card || !machine.HasDatedTelemetry() || !machine.Track().Whole().Touches({time, time}))
    return false;
  if (std::exchange(assigned_, &machine) != &machine) tenancies_ = AssignSlots(machine);
  return std::ranges::any_of(tenancies_[machine.slots.of_device[*card]], [&](const ledger::Tenancy& tenancy) {
    return tenancy.run == run && tenancy.holding == ledger::Holding::kInferred;
  });
}

faults::Held GpuHolders::Find(std::size_t run, std::uint32_t device, TimeNs time) {
  using enum faults::Held;
  const Allocation& job = records_.jobs.jobs[run];
  if (job.held_gpus.empty() && !may_use_load_) return kUnknown;
  if (!cluster_) cluster_.emplace(fleet_, records_);
  const std::optional<std::uint32_t> number = cluster_->Find(records_.log.devices[device].host);
  if (!number) return kUnknown;
  const ledger::Machine& machine = cluster_->machines[*number];
  const GpuIdentity& gpu = Identify(device, machine);
  bool has_seats = false;
  bool is_ruled_out = true;
  for (const HeldGpu& seat : job.held_gpus) {
    if (cluster_->MachineOfNode(seat.node) != *number) continue;
    has_seats = true;
    const std::optional<bool> is_same = IsSameSeat(machine, seat.gpu, gpu);
    if (is_same == true) {
      // What only labels show may be a recorded job under another id.
      if (ledger::IsFromLabels(job)) return kUnknown;
      return seat.share || job.card_share < 1 ? kPart : kWhole;
    }
    // Labels say nothing of a GPU that the telemetry lacks.
    const bool may_lack_it = seat.by_label && !machine.FindGpu(gpu) && std::ssize(job.held_gpus) < job.gpus.value_or(0);
    is_ruled_out = is_ruled_out && is_same.has_value() && !may_lack_it;
  }
  if (has_seats) return is_ruled_out ? kNo : kUnknown;
  return LoadShows(run, machine, gpu, time) ? kLikely : kUnknown;
}

}  // namespace gputriage::diagnose
