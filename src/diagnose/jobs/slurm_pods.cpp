#include "diagnose/jobs/slurm_pods.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string_view>

#include "base/text.h"
#include "ledger/cluster.h"

namespace gputriage::diagnose {
namespace {

using SlurmNodes = std::map<std::string, std::uint32_t, std::less<>>;

bool IsGpuPod(const Allocation& job) {
  return job.scheduler == Scheduler::kKubernetes && job.gpus > 0 && job.nodes.size() == 1;
}

// The pods of one set differ only in their last word.
std::string_view SetOfPod(const Allocation& pod) {
  const std::size_t last_word = pod.id.rfind('-');
  return std::string_view(pod.id).substr(0, last_word > pod.id.find('/') ? last_word : pod.id.size());
}

// Slurm calls the pod slurm-worker-gpu-0 by that name, or by an end of it such as gpu-0.
std::optional<std::uint32_t> NodeNamedAfter(const Allocation& pod, const SlurmNodes& nodes) {
  for (std::string_view name = std::string_view(pod.id).substr(pod.id.find('/') + 1);;) {
    if (const auto node = nodes.find(name); node != nodes.end()) return node->second;
    if (!Contains(name, "-") || !Contains(pod.id, "slurm")) return std::nullopt;
    name.remove_prefix(name.find('-') + 1);
  }
}

// The pod has all of the machine's GPUs, and yet Slurm's jobs run there within its life.
bool HostsSlurmJobs(const ledger::Machine& machine, const ledger::Stay& own, const JobTable& table) {
  constexpr TimeNs kLeastOverlapNs = 600 * kNsPerSecond;
  const Allocation& pod = table.jobs[own.run];
  if (!IsGpuPod(pod) || own.card_share < 1) return false;
  if (machine.size_is_least ? !Contains(pod.id, "slurm") : own.gpus < machine.slot_count) return false;
  return std::ranges::any_of(machine.stays, [&](const ledger::Stay& other) {
    const Interval shared = other.when.Within(own.when);
    return table.jobs[other.run].scheduler == Scheduler::kSlurm && shared.until - shared.from >= kLeastOverlapNs &&
           (other.when.from >= own.when.from || ledger::IsFromLabels(pod));
  });
}

// A pod that is made anew may be on another machine, so each job goes to the one that began last before it.
void MoveIntoPods(const std::multimap<std::uint32_t, const Allocation*>& pods_by_node, Allocation& job) {
  const auto move = [&](std::uint32_t& node) {
    const auto [first, end] = pods_by_node.equal_range(node);
    const auto fit = [&](const auto& entry) {
      const TimeNs age_ns = job.start.value_or(0) - entry.second->start.value_or(0);
      return std::pair(age_ns < 0, std::abs(age_ns));
    };
    if (first != end) node = std::ranges::min_element(first, end, {}, fit)->second->nodes.front();
  };
  std::ranges::for_each(job.nodes, move);
  for (HeldGpu& seat : job.held_gpus) move(seat.node);
  if (job.failed_node) move(*job.failed_node);
  std::ranges::sort(job.nodes);
  job.nodes.erase(std::unique(job.nodes.begin(), job.nodes.end()), job.nodes.end());
}

}  // namespace

std::vector<std::string> UnwrapSlurmPods(const telemetry::Fleet& fleet, FaultRecords& records) {
  JobTable& table = records.jobs;
  if (std::ranges::none_of(table.jobs, IsGpuPod)) return {};
  const ledger::Cluster cluster(fleet, records);
  SlurmNodes nodes;  // those that Kubernetes does not know as machines
  for (std::uint32_t node = 0; node < table.hosts.size(); ++node) {
    const ledger::Machine& machine = cluster.machines[cluster.MachineOfNode(node)];
    if (!machine.slurm_name.empty() && !machine.in_kubernetes) nodes.emplace(table.hosts[node], node);
  }
  std::set<std::string_view> sets;
  std::multimap<std::uint32_t, const Allocation*> pods_by_node;
  for (Allocation& pod : table.jobs) {
    const std::optional<std::uint32_t> node = IsGpuPod(pod) ? NodeNamedAfter(pod, nodes) : std::nullopt;
    if (!node) continue;
    sets.insert(SetOfPod(pod));
    // A recording made inside the pod goes by Slurm's name.
    if (cluster.machines[cluster.MachineOfNode(*node)].digest != nullptr) continue;
    pods_by_node.emplace(*node, &pod);
    pod.raw_id = table.hosts[*node];
  }
  for (const ledger::Machine& machine : cluster.machines) {
    for (const ledger::Stay& stay : machine.stays) {
      if (!machine.slurm_name.empty() && HostsSlurmJobs(machine, stay, table))
        sets.insert(SetOfPod(table.jobs[stay.run]));
    }
  }
  std::vector<std::string> pods;
  for (Allocation& job : table.jobs) {
    if (job.scheduler == Scheduler::kSlurm && !pods_by_node.empty()) MoveIntoPods(pods_by_node, job);
    if (!IsGpuPod(job) || !sets.contains(SetOfPod(job))) continue;
    job.gpus = 0;
    job.held_gpus.clear();
    pods.push_back(job.id);
  }
  return pods;
}

}  // namespace gputriage::diagnose
