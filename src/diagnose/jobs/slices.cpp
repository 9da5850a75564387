#include "diagnose/jobs/slices.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>

#include "ledger/cluster.h"

namespace gputriage::diagnose {
namespace {

void SizeByLabels(Allocation& job) {
  if (job.held_gpus.empty() || job.card_share < 1 || ledger::IsFromLabels(job)) return;
  double cards = 0;
  bool has_slices = false;
  std::set<std::uint32_t> nodes;
  for (const HeldGpu& seat : job.held_gpus) {
    if (!seat.by_label) return;
    cards += seat.share.value_or(1);
    has_slices = has_slices || seat.share.value_or(1) < 1;
    nodes.insert(seat.node);
  }
  if (!has_slices || nodes.size() < job.nodes.size()) return;
  const int gpus = std::max(job.gpus.value_or(0), static_cast<int>(job.held_gpus.size()));
  job.gpus = gpus;
  job.card_share = cards / gpus;
}

// nvidia-smi gives a card with MIG its memory and no utilisation.
bool ShowsMig(const telemetry::DeviceDigest& gpu) {
  return (gpu[Metric::kUtilPct].Empty() && !gpu[Metric::kMemUsedMib].Empty()) ||
         std::ranges::any_of(gpu.labels, [](const LabelledUse& use) { return use.share.has_value(); });
}

bool MayHoldSlices(const Allocation& job) {
  return job.scheduler == Scheduler::kSlurm && job.gpus > 0 && job.card_share == 1 && !ledger::IsFromLabels(job) &&
         std::ranges::all_of(job.held_gpus, [](const HeldGpu& seat) { return seat.gpu.uuid.empty(); });
}

}  // namespace

std::vector<std::string> SizeSlices(const telemetry::Fleet& fleet, FaultRecords& records) {
  std::vector<Allocation>& jobs = records.jobs.jobs;
  std::ranges::for_each(jobs, SizeByLabels);
  const auto has_mig = [](const telemetry::HostDigest& host) {
    return !host.is_filtered && std::ranges::any_of(host.gpus.devices, ShowsMig);
  };
  if (records.inventory.empty() && std::ranges::none_of(fleet, has_mig)) return {};
  const ledger::Cluster cluster(fleet, records);
  // Telemetry alone may be of only some of a host's cards.
  std::map<const ledger::Machine*, std::size_t> cards;
  for (const InventoryRow& row : records.inventory)
    cards[cluster.Named(row.host)] += static_cast<std::size_t>(row.gpus);
  std::vector<std::string> hosts;
  std::set<std::uint32_t> unsized;
  for (const ledger::Machine& machine : cluster.machines) {
    std::size_t count = cards[&machine];
    if (count == 0 && machine.digest != nullptr && has_mig(*machine.digest)) count = machine.slots.Count();
    std::vector<ledger::Stay> stays;
    for (const ledger::Stay& stay : machine.stays) {
      const Allocation& job = jobs[stay.run];
      if (count > 0 && MayHoldSlices(job))
        stays.push_back({stay.run, stay.when,
                         job.nodes.size() == 1 ? static_cast<std::uint32_t>(job.gpus.value_or(0)) : stay.gpus});
    }
    // A host may have lost a GPU or two since.
    if (stays.empty() || std::size_t{2} * ledger::MostHeldAtOnce(stays) < 3 * count) continue;
    hosts.push_back(machine.name);
    for (const ledger::Stay& stay : stays) unsized.insert(stay.run);
  }
  for (const std::uint32_t run : unsized) {
    jobs[run].gpus.reset();
    jobs[run].held_gpus.clear();
  }
  return hosts;
}

}  // namespace gputriage::diagnose
