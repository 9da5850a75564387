#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "diagnose/join/join.h"
#include "diagnose/join/warm_racks.h"
#include "diagnose/wording.h"

namespace gputriage::diagnose {
namespace {

constexpr std::size_t kLeastNodesOfRack = 2;
constexpr std::size_t kLeastNodesByTime = 3;
constexpr TimeNs kTogetherNs = 900 * kNsPerSecond;
constexpr std::size_t kEvidenceLines = 6;

// One badly mounted GPU is its own problem, whatever its rack does.
bool IsSharedHeat(const Finding& finding) {
  const bool of_heat = finding.kind == "hot_node" || finding.kind == "thermal_throttle" ||
                       finding.kind == "low_thermal_margin" ||
                       (finding.kind == "clock_deficit" && finding.cause == "heat");
  return of_heat && finding.severity != Severity::kInfo;
}

// Hosts that are hot as a whole or on several GPUs, and since when.
std::map<std::string, std::optional<TimeNs>> HotHosts(const std::vector<Finding>& findings) {
  std::map<std::string, int> hot_gpus;
  std::map<std::string, std::optional<TimeNs>> hot;
  for (const Finding& finding : findings) {
    if (!IsSharedHeat(finding) || (finding.gpu.index && ++hot_gpus[finding.host] < 2)) continue;
    std::optional<TimeNs>& since = hot[finding.host];
    if (finding.kind != "hot_node" && finding.first_seen)
      since = std::min(since.value_or(*finding.first_seen), *finding.first_seen);
  }
  return hot;
}

void Merge(const std::string& subject, const std::string& place, const std::vector<std::string>& hosts,
           std::vector<Finding>& findings) {
  Finding merged{.kind = "hot_rack",
                 .severity = Severity::kWarning,
                 .subject = subject,
                 .cause = "heat",
                 .message = fmt::format("{} heated up together: {}.", place, ListSome(hosts, 6)),
                 .action =
                     "Check the cooling that they share: the CRAH or CDU, the aisle's containment, or the rack's "
                     "manifold. Draining nodes will not fix it."};
  std::erase_if(findings, [&](const Finding& finding) {
    if (!IsSharedHeat(finding) || std::ranges::count(hosts, finding.host) == 0) return false;
    merged.severity = std::max(merged.severity, finding.severity);
    if (merged.evidence.size() < kEvidenceLines) merged.evidence.push_back(finding.message);
    AddTimesAndLoss(merged, finding);
    return true;
  });
  findings.push_back(std::move(merged));
}

// Without an inventory, only throttling that began at one time, well into the logs, shows a shared cause.
void JoinByTime(const Evidence& evidence, std::vector<Finding>& findings) {
  const FleetIndex fleet(evidence.fleet);
  std::multimap<TimeNs, std::string> by_onset;
  for (const auto& [host, since] : HotHosts(findings)) {
    const telemetry::HostDigest* digest = fleet.Host(host);
    if (since && digest != nullptr && *since - digest->gpus.rounds.first_time > kTogetherNs)
      by_onset.emplace(*since, host);
  }
  for (auto first = by_onset.begin(); first != by_onset.end();) {
    const auto end = by_onset.upper_bound(first->first + kTogetherNs);
    std::vector<std::string> hosts;
    for (; first != end; ++first) hosts.push_back(first->second);
    std::ranges::sort(hosts, NaturalLess);
    if (hosts.size() >= kLeastNodesByTime) Merge(hosts.front(), Count(hosts.size(), "node"), hosts, findings);
  }
}

}  // namespace

void JoinRacks(const Evidence& evidence, Diagnosis& diagnosis) {
  std::vector<Finding>& findings = diagnosis.findings;
  std::map<std::string, std::string> rack_of;
  for (const InventoryRow& row : evidence.records.inventory) {
    if (row.groups.contains("rack") && !row.groups.at("rack").empty())
      rack_of[ShortHostName(row.host)] = row.groups.at("rack");
  }
  AddNodesOfWarmRacks(diagnosis.cooling, rack_of, findings);
  const auto hot = HotHosts(findings);
  std::map<std::string, std::pair<std::size_t, std::vector<std::string>>> racks;  // its logged nodes, and the hot ones
  for (const telemetry::HostDigest& host : evidence.fleet) {
    const auto rack = rack_of.find(ShortHostName(host.host));
    if (rack == rack_of.end()) continue;
    ++racks[rack->second].first;
    if (hot.contains(host.host)) racks[rack->second].second.push_back(host.host);
  }
  for (const auto& [rack, nodes] : racks) {
    if (nodes.second.size() < kLeastNodesOfRack || 2 * nodes.second.size() < nodes.first) continue;
    Merge(rack, fmt::format("{} of {} nodes of rack {}", nodes.second.size(), nodes.first, rack), nodes.second,
          findings);
  }
  if (rack_of.empty()) JoinByTime(evidence, findings);
}

}  // namespace gputriage::diagnose
