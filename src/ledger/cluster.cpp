#include "ledger/cluster.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include "model/machine_size.h"

namespace gputriage::ledger {

std::uint32_t MostHeldAtOnce(const std::vector<Stay>& stays) {
  std::vector<std::pair<TimeNs, double>> changes;
  for (const Stay& stay : stays) {
    // The records of two jobs in a row may overlap by a few seconds.
    const TimeNs overlap_ns = std::min(30 * kNsPerSecond, (stay.when.until - stay.when.from) / 4);
    changes.emplace_back(stay.when.from + overlap_ns, stay.gpus * stay.card_share);
    changes.emplace_back(stay.when.until, -(stay.gpus * stay.card_share));
  }
  std::ranges::sort(changes);
  double held = 0;
  double most = 0;
  for (const auto& [time, change] : changes) most = std::max(most, held += change);
  return static_cast<std::uint32_t>(std::min<double>(std::ceil(most - 1e-6), kMostGpusInMachine));
}

bool IsFromLabels(const Allocation& job) {
  return !job.held_gpus.empty() && job.held_gpus.front().by_label && job.held_gpus.front().when;
}

std::optional<Interval> RunOf(const Allocation& job) {
  if (!job.start) return std::nullopt;
  if (job.end) return Interval{*job.start, std::max(*job.start, *job.end)};
  if (job.elapsed_s) return Interval{*job.start, *job.start + FromSeconds(*job.elapsed_s)};
  return std::nullopt;
}

std::optional<std::uint32_t> Machine::FindGpu(const GpuIdentity& gpu) const {
  for (const std::vector<std::uint32_t>& cards : slots.cards) {
    const auto card = std::find_if(cards.rbegin(), cards.rend(),
                                   [&](std::uint32_t i) { return Track().devices[i].identity.SameGpu(gpu); });
    if (card != cards.rend()) return *card;
  }
  return std::nullopt;
}

Cluster::Cluster(const telemetry::Fleet& fleet, const FaultRecords& records) {
  for (const telemetry::HostDigest& host : fleet) {
    by_short_name_.emplace(ShortHostName(host.host), machines.size());
    Machine& machine = machines.emplace_back(Machine{.name = host.host, .digest = &host, .slots = SlotsOf(host.gpus)});
    machine.slot_count = static_cast<std::uint32_t>(machine.slots.Count());
    if (machine.HasDatedTelemetry())
      telemetry_span = telemetry_span.value_or(host.gpus.Whole()).Spanning(host.gpus.Whole());
    AddCards(static_cast<std::uint32_t>(machines.size() - 1));
  }
  for (const std::string& host : records.jobs.hosts) of_nodes_.push_back(Add(host));
  for (const Outage& outage : records.history.outages) {
    if (!records.history.dated) break;
    Machine& machine = machines[Add(outage.host)];
    machine.outages.push_back(&outage);
    machine.in_kubernetes |= outage.scheduler == Scheduler::kKubernetes;
  }
  // Beside telemetry, an inventory may list a whole site of which only a part was asked about.
  const std::size_t in_ledger = fleet.empty() ? std::numeric_limits<std::size_t>::max() : machines.size();
  for (const InventoryRow& row : records.inventory) {
    const std::uint32_t number = Add(row.host);
    Machine& machine = machines[number];
    if (const auto rack = row.groups.find("rack"); rack != row.groups.end()) machine.rack = rack->second;
    if (const auto model = row.groups.find("model"); model != row.groups.end()) machine.model = model->second;
    machine.in_kubernetes |= row.scheduler == Scheduler::kKubernetes;
    if (number < in_ledger && machine.slots.Count() == 0 && !row.in_service.until)
      machine.slot_count =
          std::min<std::uint32_t>(kMostGpusInMachine, machine.slot_count + static_cast<std::uint32_t>(row.gpus));
  }
  for (const HostLog& log : records.log.hosts) machines[Add(log.host)].log = &log;
  AddStays(records.jobs);
}

void Cluster::AddCards(std::uint32_t machine) {
  const auto last_seen = [&](const Place& place) {
    return SeenDuring(machines[place.machine].Track().devices[place.device]).until;
  };
  for (std::uint32_t device = 0; device < machines[machine].Track().devices.size(); ++device) {
    const GpuIdentity& gpu = machines[machine].Track().devices[device].identity;
    for (const std::string_view name : {std::string_view(gpu.uuid), std::string_view(gpu.serial)}) {
      if (name.empty()) continue;
      const auto [known, is_new] = cards_.try_emplace(name, Place{machine, device});
      if (!is_new && last_seen({machine, device}) > last_seen(known->second)) known->second = {machine, device};
    }
  }
}

void Cluster::AddRun(const Allocation& job, std::uint32_t run, const Interval& when, const JobTable& table) {
  std::map<std::uint32_t, std::vector<const HeldGpu*>> seats;
  for (const HeldGpu& gpu : job.held_gpus) seats[of_nodes_[gpu.node]].push_back(&gpu);
  auto left = static_cast<std::uint32_t>(job.gpus.value_or(0));
  const auto room = [&](const Machine* machine) {
    return machine->slot_count > 0 && job.card_share == 1 ? machine->slot_count : std::uint32_t{kMostGpusInMachine};
  };
  std::vector<Machine*> unseated;
  for (const std::uint32_t node : job.nodes) {
    Machine& machine = machines[of_nodes_[node]];
    machine.has_records |= !IsFromLabels(job);
    machine.in_kubernetes |= job.scheduler == Scheduler::kKubernetes;
    if (job.scheduler == Scheduler::kSlurm && machine.slurm_name.empty()) machine.slurm_name = table.hosts[node];
    // A pod that is a node of Slurm's has that node's name for its raw id.
    if (job.scheduler == Scheduler::kKubernetes && !job.raw_id.empty()) machine.slurm_name = job.raw_id;
    const auto own = seats.find(of_nodes_[node]);
    if (own == seats.end()) {
      unseated.push_back(&machine);
      continue;
    }
    const auto gpus = static_cast<std::uint32_t>(own->second.size());
    const std::uint32_t placed = std::min(room(&machine), gpus);
    machine.stays.push_back({run, when, placed, job.card_share, own->second});
    left -= std::min(left, gpus);
    if (placed < gpus) without_slot_[run] += gpus - placed;
  }
  // sacct gives only the total. The smallest nodes come first, so that the others take what those cannot hold.
  std::ranges::stable_sort(unseated, std::less(), room);
  for (std::size_t i = 0; i < unseated.size(); ++i) {
    const std::uint32_t gpus = std::min(room(unseated[i]), left / static_cast<std::uint32_t>(unseated.size() - i));
    if (gpus > 0 && !when.Empty()) unseated[i]->stays.push_back({run, when, gpus, job.card_share});
    left -= gpus;
  }
  if (left > 0 && !job.nodes.empty()) without_slot_[run] += left;
}

std::uint32_t Cluster::AddSlot(std::uint32_t machine) {
  for (Stay& stay : machines[machine].stays) {
    if (stay.gpus < machines[machine].slot_count || GpusWithoutSlot(stay.run) == 0) continue;
    ++stay.gpus;
    --without_slot_[stay.run];
  }
  return machines[machine].slot_count++;
}

std::uint32_t Cluster::GpusWithoutSlot(std::uint32_t run) const {
  const auto found = without_slot_.find(run);
  return found == without_slot_.end() ? 0 : found->second;
}

void Cluster::AddStays(const JobTable& table) {
  for (std::uint32_t run = 0; run < table.jobs.size(); ++run) {
    const Allocation& job = table.jobs[run];
    const std::optional<Interval> when = RunOf(job);
    if (!when) continue;
    if (job.gpus > 0 && !IsFromLabels(job)) jobs_span = jobs_span.value_or(*when).Spanning(*when);
    AddRun(job, run, *when, table);
  }
  for (Machine& machine : machines) {
    std::ranges::stable_sort(machine.stays, std::less(), &Stay::when);
    machine.has_records |= jobs_span && machine.slot_count > 0 && machine.slots.Count() == 0;
    machine.size_is_least = machine.slot_count == 0 && !machine.stays.empty();
    if (machine.size_is_least) machine.slot_count = MostHeldAtOnce(machine.stays);
  }
}

std::uint32_t Cluster::Add(const std::string& host) {
  if (const auto known = Find(host)) return *known;
  by_short_name_.emplace(ShortHostName(host), machines.size());
  machines.push_back({.name = host});
  return static_cast<std::uint32_t>(machines.size() - 1);
}

std::optional<std::uint32_t> Cluster::Find(std::string_view host) const {
  std::optional<std::uint32_t> found;
  std::size_t matches = 0;
  for (auto [entry, end] = by_short_name_.equal_range(ShortHostName(host)); entry != end; ++entry) {
    const std::string& name = machines[entry->second].name;
    if (name == host) return entry->second;
    if (!SameHost(name, host)) continue;
    found = entry->second;
    ++matches;
  }
  return matches == 1 ? found : std::nullopt;
}

const Machine* Cluster::Named(std::string_view host) const {
  const std::optional<std::uint32_t> number = Find(host);
  return number ? &machines[*number] : nullptr;
}

std::optional<Cluster::Place> Cluster::FindCard(const GpuIdentity& gpu) const {
  const auto card = cards_.find(gpu.uuid.empty() ? gpu.serial : gpu.uuid);
  return card == cards_.end() ? std::nullopt : std::optional(card->second);
}

}  // namespace gputriage::ledger
