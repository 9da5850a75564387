#include "diagnose/jobs/labelled_jobs.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "ledger/cluster.h"
#include "telemetry/round_reader.h"

namespace gputriage::diagnose {
namespace {

// An exporter learns of a job, and forgets it, a little late.
constexpr TimeNs kLabelLagNs = 300 * kNsPerSecond;

class LabelJoiner {
 public:
  LabelJoiner(const telemetry::Fleet& fleet, FaultRecords& records)
      : table_(records.jobs), recorded_(table_.jobs.size()) {
    const ledger::Cluster cluster(fleet, records);
    for (std::uint32_t node = 0; node < table_.hosts.size(); ++node) nodes_.emplace(cluster.MachineOfNode(node), node);
    for (std::uint32_t run = 0; run < recorded_; ++run) {
      runs_.emplace(table_.jobs[run].id, run);
      if (!table_.jobs[run].raw_id.empty()) runs_.emplace(table_.jobs[run].raw_id, run);
    }
  }

  void Add(std::uint32_t machine, const telemetry::HostDigest& host, const GpuIdentity& gpu, const LabelledUse& use,
           TimeNs pace_ns) {
    const auto [entry, is_new] = nodes_.try_emplace(machine, static_cast<std::uint32_t>(table_.hosts.size()));
    if (is_new) table_.hosts.push_back(host.host);
    const std::uint32_t node = entry->second;
    const TimeNs log_end = host.gpus.rounds.last_time;
    const Interval when{use.when.from, std::min(use.when.until + pace_ns, log_end)};
    const std::uint32_t run = RunOf(use.holder, when, node);
    Allocation& job = table_.jobs[run];
    if (job.scheduler == Scheduler::kKubernetes && job.gpus == 0) return;  // Slurm's jobs hold its GPUs
    if (std::ranges::count(job.nodes, node) == 0) job.nodes.push_back(node);
    const auto same = std::ranges::find_if(job.held_gpus, [&](const HeldGpu& held) {
      return held.by_label && held.node == node && held.gpu.SameGpu(gpu);
    });
    if (run < recorded_) {
      // It is the better evidence.
      if (same == job.held_gpus.end()) {
        std::erase_if(job.held_gpus, [&](const HeldGpu& held) { return held.node == node && !held.by_label; });
        job.held_gpus.push_back({node, gpu, std::nullopt, use.share, true});
      }
      if (!job.end)
        job.elapsed_s = std::max(job.elapsed_s.value_or(0), ToSeconds(when.until - job.start.value_or(when.from)));
      return;
    }
    if (same == job.held_gpus.end()) {
      job.held_gpus.push_back({node, gpu, when, use.share, true});
    } else {
      same->when = same->when.value_or(when).Spanning(when);
    }
    const Interval whole = ledger::RunOf(job).value_or(when).Spanning(when);
    if (when.until == log_end) job.state = "RUNNING";
    job.start = whole.from;
    job.elapsed_s = whole.DurationS();
    job.end = job.state.empty() ? std::optional(whole.until) : std::nullopt;
    job.gpus = static_cast<int>(job.held_gpus.size());
    job.card_share = use.share.value_or(1);
  }

 private:
  std::uint32_t RunOf(const Holder& holder, const Interval& when, std::uint32_t node) {
    // Where Slurm runs in pods, a series names both the job and the pod around it.
    const bool is_pod = !holder.pod.empty() && !runs_.contains(holder.job);
    const std::string id = is_pod ? holder.name_space + "/" + holder.pod : holder.job;
    std::optional<std::uint32_t> best;
    double best_s = 0;
    for (auto [entry, end] = runs_.equal_range(id); entry != end; ++entry) {
      const Allocation& job = table_.jobs[entry->second];
      Interval own = ledger::RunOf(job).value_or(Interval());
      if (!job.end && entry->second < recorded_) own.until = std::max(own.until, when.until);
      // A pod of that name on another node is another pod.
      if (is_pod && !job.nodes.empty() && job.nodes.front() != node) continue;
      const double shared_s = own.Widened(kLabelLagNs).Within(when.Widened(1)).DurationS();
      if (shared_s > best_s) std::tie(best, best_s) = std::tuple(entry->second, shared_s);
    }
    if (best) return *best;
    runs_.emplace(id, static_cast<std::uint32_t>(table_.jobs.size()));
    table_.jobs.push_back({.id = id,
                           .user = holder.user,
                           .name_space = holder.name_space,
                           .scheduler = is_pod ? Scheduler::kKubernetes : Scheduler::kSlurm});
    return static_cast<std::uint32_t>(table_.jobs.size() - 1);
  }

  JobTable& table_;
  std::size_t recorded_;
  std::map<std::uint32_t, std::uint32_t> nodes_;  // by machine
  std::multimap<std::string, std::uint32_t> runs_;
};

}  // namespace

void AddLabelledJobs(const telemetry::Fleet& fleet, FaultRecords& records) {
  std::optional<LabelJoiner> joiner;
  for (std::uint32_t machine = 0; machine < fleet.size(); ++machine) {
    const telemetry::Track& track = fleet[machine].gpus;
    if (track.clock != telemetry::Clock::kUtc) continue;
    const TimeNs pace_ns = FromSeconds(PaceS(track));
    for (const telemetry::DeviceDigest& gpu : track.devices) {
      if (!joiner && !gpu.labels.empty()) joiner.emplace(fleet, records);
      for (const LabelledUse& use : gpu.labels) joiner->Add(machine, fleet[machine], gpu.identity, use, pace_ns);
    }
  }
}

}  // namespace gputriage::diagnose
