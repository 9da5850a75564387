#include "diagnose/join/racks.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "base/text.h"
#include "diagnose/join/warm_racks.h"

namespace gputriage::diagnose {
namespace {

constexpr std::size_t kLeastNodesOfRack = 2;
constexpr std::size_t kLeastNodesByTime = 3;
constexpr TimeNs kTogetherNs = 900 * kNsPerSecond;

// One badly mounted GPU is its own problem, whatever its rack does.
bool IsSharedHeat(const Finding& finding) {
  const bool of_heat =
      finding.kind == Kind::kHotNode || (finding.kind <= Kind::kLowThermalMargin && finding.cause == Cause::kHeat);
  return of_heat && finding.severity != Severity::kInfo;
}

// Hosts that are hot as a whole or on several GPUs, and since when.
std::map<std::string, std::optional<TimeNs>> HotHosts(const std::vector<Finding>& findings) {
  std::map<std::string, int> hot_gpus;
  std::map<std::string, std::optional<TimeNs>> hot;
  for (const Finding& finding : findings) {
    if (!IsSharedHeat(finding) || (finding.gpu.index && ++hot_gpus[finding.host] < 2)) continue;
    std::optional<TimeNs>& since = hot[finding.host];
    if (finding.kind != Kind::kHotNode && finding.first_seen)
      since = std::min(since.value_or(*finding.first_seen), *finding.first_seen);
  }
  return hot;
}

std::vector<HotRack> HotRacks(const ledger::Cluster& cluster, const std::vector<Finding>& findings) {
  const auto hot = HotHosts(findings);
  std::map<std::string, HotRack> racks;
  for (const ledger::Machine& machine : cluster.machines) {
    if (machine.digest == nullptr || machine.rack.empty()) continue;
    HotRack& rack = racks.try_emplace(machine.rack, HotRack{machine.rack}).first->second;
    ++rack.rack_nodes;
    if (hot.contains(machine.name)) rack.hosts.push_back(machine.name);
  }
  std::vector<HotRack> found;
  for (auto& [name, rack] : racks) {
    if (rack.hosts.size() >= kLeastNodesOfRack && 2 * rack.hosts.size() >= rack.rack_nodes)
      found.push_back(std::move(rack));
  }
  // Without an inventory, only throttling that began at one time, well into the logs, shows a shared cause.
  std::multimap<TimeNs, std::string> by_onset;
  for (const auto& [host, since] : hot) {
    if (racks.empty() && since && *since - cluster.Named(host)->Track().rounds.first_time > kTogetherNs)
      by_onset.emplace(*since, host);
  }
  for (auto first = by_onset.begin(); first != by_onset.end();) {
    HotRack together;
    for (const auto end = by_onset.upper_bound(first->first + kTogetherNs); first != end; ++first)
      together.hosts.push_back(first->second);
    std::ranges::sort(together.hosts, NaturalLess);
    if (together.hosts.size() >= kLeastNodesByTime) found.push_back(std::move(together));
  }
  return found;
}

}  // namespace

void JoinRacks(const ledger::Cluster& cluster, const std::vector<thermal::NodeAssessment>& cooling,
               std::vector<Finding>& findings) {
  AddNodesOfWarmRacks(cluster, cooling, findings);
  std::vector<Finding> racks;
  std::map<std::string, std::size_t> rack_of;
  for (const HotRack& rack : HotRacks(cluster, findings)) {
    for (const std::string& host : rack.hosts) rack_of[host] = racks.size();
    racks.push_back({.kind = Kind::kHotRack,
                     .severity = Severity::kWarning,
                     .cause = Cause::kHeat,
                     .subject = rack.rack.empty() ? rack.hosts.front() : rack.rack,
                     .symptom = rack,
                     .remedy = Remedy::kCheckRackCooling});
  }
  for (Finding& finding : std::exchange(findings, {})) {
    const auto place = IsSharedHeat(finding) ? rack_of.find(finding.host) : rack_of.end();
    if (place == rack_of.end()) {
      findings.push_back(std::move(finding));
      continue;
    }
    Finding& rack = racks[place->second];
    rack.severity = std::max(rack.severity, finding.severity);
    if (const auto seen = finding.Seen()) rack.SetSeen(rack.Seen().value_or(*seen).Spanning(*seen));
    rack.Absorb(std::move(finding));
  }
  for (Finding& rack : racks) {
    if (std::ranges::none_of(rack.parts, &Finding::NeedsAction)) rack.Resolve(Resolution::kRanWell);
    findings.push_back(std::move(rack));
  }
}

}  // namespace gputriage::diagnose
