#include "faults/analysis/job_blame.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace gputriage::faults {
namespace {

// A collective hangs for NCCL's 10 minutes, and Slurm waits 5 for a silent node.
constexpr double kHangS = 900;

bool CanKill(const Incident& incident) {
  return incident.origin <= Origin::kUnknown && incident.cause.clock == LogClock::kUtc &&
         incident.action != Action::kNone;
}

bool RunsAt(const Allocation& job, TimeNs time) {
  return job.start && *job.start <= time && (!job.end || *job.end >= time - FromSeconds(kClockSlackS));
}

// Finds the jobs that one host's incidents killed.
class HostBlame {
 public:
  HostBlame(const std::vector<Incident>& incidents, const FaultRecords& records, const HolderLookup& held,
            std::uint32_t host, std::vector<std::size_t> jobs)
      : incidents_(incidents),
        jobs_(records.jobs.jobs),
        devices_(records.log.devices),
        held_(held),
        host_(host),
        by_start_(std::move(jobs)) {
    std::ranges::sort(by_start_, std::less(), [&](std::size_t i) { return std::pair(*jobs_[i].start, i); });
  }

  // Incidents must come in time order.
  void Examine(std::size_t index, std::map<std::size_t, KilledJob>& killed) {
    const Incident& incident = incidents_[index];
    for (; started_ < by_start_.size() && *jobs_[by_start_[started_]].start <= incident.first; ++started_)
      running_.push_back(by_start_[started_]);
    std::erase_if(running_, [&](std::size_t i) { return !RunsAt(jobs_[i], incident.first); });
    if (std::ranges::none_of(running_, [&](std::size_t i) { return Suspect(i, index, true).has_value(); })) return;
    const Holders holders = FindHolders(incident);
    const auto may_hold = std::ranges::count_if(
        running_, [&](std::size_t i) { return jobs_[i].gpus != 0 && holders.by_job.at(i) != Held::kNo; });

    std::vector<KilledJob> suspects;
    for (const std::size_t i : running_) {
      const Held held = holders.by_job.at(i);
      const std::optional<KilledJob> suspect = Suspect(i, index, may_hold == 1 || held == Held::kWhole);
      if (!suspect || killed.contains(i)) continue;
      // A node goes down under all of its jobs.
      if (jobs_[i].state == "NODE_FAIL" || held >= Held::kPart) {
        killed.emplace(i, *suspect);
      } else if (held != Held::kNo) {
        suspects.push_back(*suspect);
      }
    }
    // A GPU is held by one job. Where nothing shows which, the one that failed nearest in time is taken to be it.
    const auto is_guess = [&](const KilledJob& suspect) { return holders.by_job.at(suspect.job) == Held::kUnknown; };
    std::ranges::stable_sort(suspects, std::less(), [&](const KilledJob& suspect) {
      return std::pair(is_guess(suspect), std::abs(suspect.delay_s));
    });
    for (std::size_t i = 0; i < std::min(suspects.size(), holders.unclaimed); ++i) {
      KilledJob& suspect = suspects[i];
      suspect.may_be_neighbour = may_hold > 1 || !jobs_[suspect.job].held_gpus.empty();
      if (is_guess(suspect) && suspects.size() > holders.unclaimed) suspect.rival = suspects[holders.unclaimed].job;
      killed.emplace(suspect.job, suspect);
    }
  }

 private:
  struct Holders {
    std::map<std::size_t, Held> by_job;  // the surest over the incident's GPUs
    std::size_t unclaimed = 0;           // its devices that no record gives wholly to a job
  };

  Holders FindHolders(const Incident& incident) const {
    const auto involves = [&](Part part) {
      return std::ranges::any_of(incident.devices, [&](std::uint32_t i) { return devices_[i].part == part; });
    };
    // A switch, or a part of the host, serves every job.
    const bool can_tell = held_ && involves(Part::kGpu) && !involves(Part::kSwitch);
    Holders holders{.unclaimed = can_tell ? 0 : incident.devices.size()};
    for (const std::size_t job : running_) holders.by_job[job] = can_tell ? Held::kNo : Held::kUnknown;
    for (const std::uint32_t device : incident.devices) {
      if (!can_tell || devices_[device].part != Part::kGpu) continue;
      bool is_claimed = false;
      for (auto& [job, surest] : holders.by_job) {
        const Held held = held_(job, device, incident.first);
        surest = std::max(surest, held);
        is_claimed = is_claimed || held == Held::kWhole;
      }
      holders.unclaimed += is_claimed ? 0 : 1;
    }
    return holders;
  }

  std::optional<KilledJob> Suspect(std::size_t job_index, std::size_t incident_index, bool alone) const {
    const Allocation& job = jobs_[job_index];
    const Incident& incident = incidents_[incident_index];
    const std::optional<TimeNs> failed = FailureTime(job);
    const bool node_failed = job.state == "NODE_FAIL";
    if (!failed || (job.gpus == 0 && !node_failed) || job.failed_node.value_or(host_) != host_) return std::nullopt;
    const double delay_s = ToSeconds(*failed - incident.first);
    // A burst of errors may take a while to reach the one that kills.
    const double burst_s = std::min(ToSeconds(incident.last - incident.first), alone ? kHangS : kDirectBlameS);
    const bool direct = delay_s <= burst_s + kDirectBlameS;
    const bool hung = (alone || node_failed) && incident.action >= Action::kDependsOnDetails && delay_s <= kHangS;
    if (delay_s < -kClockSlackS || !(direct || hung)) return std::nullopt;
    return KilledJob{job_index, incident_index, delay_s, direct};
  }

  const std::vector<Incident>& incidents_;
  const std::vector<Allocation>& jobs_;
  const std::vector<LoggedDevice>& devices_;
  const HolderLookup& held_;
  std::uint32_t host_;
  std::vector<std::size_t> by_start_;
  std::size_t started_ = 0;
  std::vector<std::size_t> running_;
};

void SetLoss(const Allocation& job, const FaultOptions& options, KilledJob& killed) {
  killed.lost_s = job.elapsed_s.value_or(ToSeconds(job.end.value_or(*FailureTime(job)) - *job.start));
  // On average a failure falls halfway between two checkpoints.
  killed.by_checkpoint_interval = options.checkpoint_interval_s && killed.lost_s > *options.checkpoint_interval_s;
  if (killed.by_checkpoint_interval) killed.lost_s = *options.checkpoint_interval_s / 2;
  if (job.gpus) killed.gpu_hours_lost = *job.gpus * job.card_share * killed.lost_s / kSecondsPerHour;
}

}  // namespace

std::optional<TimeNs> FailureTime(const Allocation& job) {
  if (job.state == "FAILED" || job.state == "NODE_FAIL") return job.end;
  // Steps also die when a job is cancelled, preempted, or runs out of time or memory.
  const bool ended_by_itself = job.state == "COMPLETED" || job.state == "RUNNING" || job.state == "REQUEUED";
  const bool died_earlier = job.step_died && job.end && ToSeconds(*job.end - *job.step_died) > 60;
  return ended_by_itself || died_earlier ? job.step_died : std::nullopt;
}

std::vector<KilledJob> BlameJobs(const std::vector<Incident>& incidents, const FaultRecords& records,
                                 const FaultOptions& options, const HolderLookup& held) {
  std::map<std::string_view, std::vector<std::size_t>> incidents_by_host;
  for (std::size_t i = 0; i < incidents.size(); ++i) {
    if (CanKill(incidents[i])) incidents_by_host[records.log.devices[incidents[i].cause.device].host].push_back(i);
  }
  const JobTable& table = records.jobs;
  std::vector<bool> has_incidents;
  for (const std::string& host : table.hosts) has_incidents.push_back(incidents_by_host.contains(host));
  std::vector<std::vector<std::size_t>> jobs_by_host(table.hosts.size());
  for (std::size_t i = 0; i < table.jobs.size(); ++i) {
    for (const std::uint32_t host : table.jobs[i].nodes) {
      if (has_incidents[host] && table.jobs[i].start) jobs_by_host[host].push_back(i);
    }
  }

  // A job on several nodes goes to the first incident that hit it directly, else to the first.
  std::map<std::size_t, KilledJob> killed;
  for (std::uint32_t host = 0; host < table.hosts.size(); ++host) {
    if (jobs_by_host[host].empty()) continue;
    HostBlame blame(incidents, records, held, host, std::move(jobs_by_host[host]));
    std::map<std::size_t, KilledJob> killed_here;
    for (const std::size_t incident : incidents_by_host.at(table.hosts[host])) blame.Examine(incident, killed_here);
    for (const auto& [job, suspect] : killed_here) {
      KilledJob& kept = killed.try_emplace(job, suspect).first->second;
      if (std::pair(suspect.direct, suspect.delay_s) > std::pair(kept.direct, kept.delay_s)) kept = suspect;
    }
  }
  std::vector<KilledJob> ordered;
  for (auto& [job, entry] : killed) {
    SetLoss(table.jobs[job], options, entry);
    ordered.push_back(entry);
  }
  return ordered;
}

}  // namespace gputriage::faults
