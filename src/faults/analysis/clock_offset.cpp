#include "faults/analysis/clock_offset.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "faults/analysis/job_blame.h"
#include "stats/counts.h"

namespace gputriage::faults {
namespace {

constexpr double kZoneStepS = 900;
constexpr double kWidestS = 14 * kSecondsPerHour + kDirectBlameS;
// No zone is closer to UTC, and a collective often hangs for half an hour.
constexpr double kNarrowestS = kSecondsPerHour;
constexpr std::size_t kLeastFailures = 3;
constexpr double kFalseAlarms = 1e-3;
constexpr std::size_t kMostIncidents = 2000;

using TimesByHost = std::map<std::string_view, std::vector<TimeNs>>;

bool Follows(double delay_s) { return delay_s >= -kClockSlackS && delay_s <= kDirectBlameS; }

// A user's own errors end jobs as promptly as the hardware's, so they count too.
TimesByHost IncidentTimes(const std::vector<Incident>& incidents, const KernelLog& log) {
  TimesByHost times;
  for (std::size_t i = 0; i < incidents.size(); i += 1 + incidents.size() / kMostIncidents) {
    const Incident& incident = incidents[i];
    if (incident.cause.clock == LogClock::kUtc)
      times[log.devices[incident.cause.device].host].push_back(incident.first);
  }
  return times;
}

// In order, for each of the table's hosts.
std::vector<std::vector<TimeNs>> FailureTimes(const JobTable& table) {
  std::vector<std::vector<TimeNs>> times(table.hosts.size());
  for (const Allocation& job : table.jobs) {
    const std::optional<TimeNs> failed = FailureTime(job);
    if (!failed) continue;
    for (const std::uint32_t host : job.nodes) times[host].push_back(*failed);
  }
  for (std::vector<TimeNs>& of_host : times) {
    std::ranges::sort(of_host);
    of_host.erase(std::unique(of_host.begin(), of_host.end()), of_host.end());
  }
  return times;
}

// Moments are counted, so that one event on many nodes is one coincidence.
class Votes {
 public:
  void Add(TimeNs incident, const std::vector<TimeNs>& failures) {
    const auto first = std::ranges::lower_bound(failures, incident - FromSeconds(kWidestS));
    const auto last = std::ranges::upper_bound(failures, incident + FromSeconds(kWidestS));
    if (std::any_of(first, last, [&](TimeNs failed) { return Follows(ToSeconds(failed - incident)); })) return;
    pairs_ += last - first;
    for (auto failed = first; failed != last; ++failed) {
      const double delay_s = ToSeconds(*failed - incident);
      const double offset_s = std::round(delay_s / kZoneStepS) * kZoneStepS;
      if (std::abs(offset_s) >= kNarrowestS && Follows(delay_s - offset_s)) {
        minutes_by_offset_s_[offset_s].insert(incident / FromSeconds(60));
      }
    }
  }

  std::optional<ClockOffset> Winner() const {
    ClockOffset best;
    for (const auto& [offset_s, minutes] : minutes_by_offset_s_) {
      if (minutes.size() > best.failures) best = {offset_s, minutes.size()};
    }
    // Jobs and errors that both keep a timetable agree on many offsets. Summer time makes it two.
    const auto rivals = std::ranges::count_if(
        minutes_by_offset_s_, [&](const auto& entry) { return 2 * entry.second.size() > best.failures; });
    if (best.failures < kLeastFailures || rivals > 2) return std::nullopt;
    const double chance = stats::BinomialTail(best.failures, pairs_, (kClockSlackS + kDirectBlameS) / (2 * kWidestS));
    if (chance * 2 * kWidestS / kZoneStepS > kFalseAlarms) return std::nullopt;
    return best;
  }

 private:
  std::map<double, std::set<TimeNs>> minutes_by_offset_s_;
  std::uint64_t pairs_ = 0;
};

}  // namespace

std::optional<ClockOffset> FindClockOffset(const std::vector<Incident>& incidents, const FaultRecords& records) {
  const TimesByHost incidents_by_host = IncidentTimes(incidents, records.log);
  if (incidents_by_host.empty()) return std::nullopt;
  const std::vector<std::vector<TimeNs>> failures = FailureTimes(records.jobs);
  Votes votes;
  for (std::size_t host = 0; host < failures.size(); ++host) {
    const auto found = incidents_by_host.find(records.jobs.hosts[host]);
    if (found == incidents_by_host.end()) continue;
    for (const TimeNs incident : found->second) votes.Add(incident, failures[host]);
  }
  return votes.Winner();
}

}  // namespace gputriage::faults
