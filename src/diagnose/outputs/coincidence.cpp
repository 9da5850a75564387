#include "diagnose/outputs/coincidence.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <variant>

namespace gputriage::diagnose {
namespace {

constexpr std::size_t kMostCoinciding = 3;

bool CanStop(Kind kind) {
  return kind == Kind::kGpuFault || kind == Kind::kRepeatOffender || kind == Kind::kMissingGpu ||
         (kind >= Kind::kLinkFault && kind <= Kind::kDriverFault);
}

bool CanSlow(Kind kind) {
  return kind <= Kind::kClockDeficit || kind == Kind::kLinkFault || kind == Kind::kNetworkFault ||
         kind == Kind::kGpuFault;
}

std::set<TimeNs> OnsetsOf(const Finding& finding) {
  std::set<TimeNs> times;
  if (finding.first_seen) times.insert(*finding.first_seen);
  if (finding.last_seen && std::holds_alternative<Condition>(finding.symptom)) times.insert(*finding.last_seen);
  if (const auto* fault = std::get_if<DeviceFault>(&finding.symptom)) {
    for (const IncidentNote& incident : fault->latest_incidents) {
      if (incident.clock == LogClock::kUtc) times.insert(incident.time);
    }
    return times;
  }
  std::vector<Interval> claimed;
  claimed.reserve(finding.claims.size());
  for (const Claim& claim : finding.claims) claimed.push_back(claim.when);
  for (const Interval& episode : Unite(std::move(claimed), kNsPerHour / 2)) times.insert(episode.from);
  return times;
}

}  // namespace

Onsets::Onsets(const ledger::Cluster& cluster, const std::vector<Finding>& findings) : cluster_(cluster) {
  for (const Finding& finding : findings) {
    const std::optional<std::uint32_t> machine = cluster.Find(finding.host);
    // A link that went down once is only a hint, until a job stops with it.
    if (!machine || (finding.severity == Severity::kInfo && finding.kind != Kind::kNetworkFault)) continue;
    for (const TimeNs time : OnsetsOf(finding)) by_machine_and_time_[{*machine, time}].push_back(&finding);
  }
}

std::vector<Finding> Onsets::OfStops(const std::vector<std::string>& hosts, const Interval& when) const {
  return Among(hosts, when, CanStop);
}

std::vector<Finding> Onsets::OfSlowdowns(const std::vector<std::string>& hosts, const Interval& when) const {
  return Among(hosts, when, CanSlow);
}

std::vector<Finding> Onsets::Among(const std::vector<std::string>& hosts, const Interval& when,
                                   bool (*fits)(Kind)) const {
  std::vector<const Finding*> found;
  for (const std::string& host : hosts) {
    const std::optional<std::uint32_t> machine = cluster_.Find(host);
    if (!machine) continue;
    const auto end = by_machine_and_time_.upper_bound({*machine, std::max(when.from, when.until)});
    for (auto at = by_machine_and_time_.lower_bound({*machine, when.from}); at != end; ++at) {
      for (const Finding* finding : at->second) {
        if (fits(finding->kind) && std::ranges::count(found, finding) == 0) found.push_back(finding);
      }
    }
  }
  std::ranges::stable_sort(found, std::greater(), &Finding::severity);
  std::vector<Finding> copies;
  for (std::size_t i = 0; i < std::min(found.size(), kMostCoinciding); ++i)
    copies.emplace_back(*found[i]).claims.clear();
  return copies;
}

}  // namespace gputriage::diagnose
