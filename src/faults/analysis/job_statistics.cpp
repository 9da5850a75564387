#include "faults/analysis/job_statistics.h"

#include <algorithm>

#include "faults/analysis/job_blame.h"

namespace gputriage::faults {
namespace {

// A host's errors of one code, in time order.
struct CodeTimes {
  std::vector<TimeNs> firsts;
  std::vector<TimeNs> lasts;  // the latest so far
};
struct HostErrors {
  bool logged = false;
  std::map<Code, CodeTimes> by_code;
};

std::vector<HostErrors> IndexErrors(const std::vector<GpuError>& errors, const FaultRecords& records) {
  std::vector<HostErrors> hosts(records.jobs.hosts.size());
  std::map<std::string_view, HostErrors*> by_name;
  for (std::size_t i = 0; i < hosts.size(); ++i) by_name[records.jobs.hosts[i]] = &hosts[i];
  for (const HostLog& log : records.log.hosts) {
    if (HostErrors* host = by_name[log.host]) host->logged = !log.covered.empty();
  }
  std::vector<HostErrors*> by_device;
  for (const LoggedDevice& device : records.log.devices) by_device.push_back(by_name[device.host]);
  for (const GpuError& error : errors) {
    if (error.clock != LogClock::kUtc || by_device[error.device] == nullptr) continue;
    CodeTimes& times = by_device[error.device]->by_code[error.code];
    times.firsts.push_back(error.first);
    times.lasts.push_back(std::max(error.last, times.lasts.empty() ? error.last : times.lasts.back()));
  }
  return hosts;
}

// For each code that the job met, the time from its last such error to `until`.
void MeasureEncounters(const Allocation& job, TimeNs until, const std::vector<HostErrors>& hosts,
                       std::map<Code, double>& quiet_s) {
  quiet_s.clear();
  for (const std::uint32_t node : job.nodes) {
    for (const auto& [code, times] : hosts[node].by_code) {
      const auto before =
          std::ranges::upper_bound(times.firsts, until + FromSeconds(kClockSlackS)) - times.firsts.begin();
      if (before == 0 || times.lasts[before - 1] < *job.start) continue;
      const double since_s = ToSeconds(until - times.lasts[before - 1]);
      double& least_s = quiet_s.try_emplace(code, since_s).first->second;
      least_s = std::min(least_s, since_s);
    }
  }
}

double ElapsedWithinS(const Allocation& job, double elapsed_s, const TimeWindow& window) {
  if (!job.start) return elapsed_s;
  const TimeNs end = job.end.value_or(*job.start + FromSeconds(elapsed_s));
  if (end <= *job.start) return elapsed_s;
  const TimeNs within =
      std::min(end, window.until.value_or(end)) - std::max(*job.start, window.since.value_or(*job.start));
  // A share, since Slurm's Elapsed leaves out the time for which a job was suspended.
  return elapsed_s * std::max(0.0, ToSeconds(within) / ToSeconds(end - *job.start));
}

}  // namespace

JobStatistics CountJobs(const std::vector<GpuError>& errors, const FaultRecords& records, const TimeWindow& window) {
  const std::vector<HostErrors> hosts = IndexErrors(errors, records);
  JobStatistics statistics{.count = records.jobs.jobs.size()};
  std::map<Code, double> quiet_s;
  for (const Allocation& job : records.jobs.jobs) {
    ++statistics.by_state[job.state];
    if (job.gpus && job.elapsed_s)
      statistics.gpu_hours = statistics.gpu_hours.value_or(0) +
                             *job.gpus * job.card_share * ElapsedWithinS(job, *job.elapsed_s, window) / kSecondsPerHour;
    if (!job.start || std::ranges::none_of(job.nodes, [&](std::uint32_t node) { return hosts[node].logged; })) continue;
    ++statistics.on_logged_hosts;
    const std::optional<TimeNs> failed = FailureTime(job);
    if (job.gpus == 0 || (!job.end && !failed)) continue;
    const TimeNs until = failed ? *failed : *job.end;
    if (!window.Contains(until)) continue;  // its last errors were not read
    MeasureEncounters(job, until, hosts, quiet_s);
    if (quiet_s.empty()) {
      ++statistics.undisturbed;
      statistics.undisturbed_failed += failed ? 1 : 0;
      statistics.undisturbed_s += ToSeconds(until - *job.start);
    }
    for (const auto& [code, since_s] : quiet_s) {
      Encounters& encounters = statistics.by_code[code];
      ++encounters.jobs;
      for (std::size_t i = 0; i < kFailureWindowsS.size(); ++i)
        encounters.failed_within[i] += failed && since_s <= kFailureWindowsS[i] ? 1 : 0;
    }
  }
  return statistics;
}

}  // namespace gputriage::faults
