#include "diagnose/join/warm_racks.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <set>

#include "stats/descriptive.h"

namespace gputriage::diagnose {
namespace {

constexpr std::size_t kWindows = 6;
constexpr int kLeastWarmWindows = 2;
constexpr double kLeastLoadedS = 300;  // in a window
constexpr double kLeastExcessC = 5;
constexpr double kDeviationsForFault = 3;
constexpr std::size_t kLeastInside = 2;
constexpr std::size_t kLeastOutside = 4;

using ByWindow = std::array<std::optional<double>, kWindows>;

struct Node {
  const thermal::NodeAssessment* assessment = nullptr;
  std::string rack;
  ByWindow level_c;  // its typical GPU against the same slot of the other nodes
  std::vector<double> excesses_c;
  std::optional<Interval> warm;
};

// The temperature under a steady load, less what the power accounts for.
ByWindow BaseOf(const thermal::HostProfile& host, std::size_t gpu, double c_per_w, const Interval& log) {
  std::array<double, kWindows> sums{};
  std::array<double, kWindows> weights_s{};
  for (std::size_t block = 0; block < thermal::kBlockCount && host.gpus[gpu].loaded; ++block) {
    const thermal::OperatingPoint& point = host.gpus[gpu].blocks[block];
    const double part = ToSeconds(host.block_times[block].from / 2 + host.block_times[block].until / 2 - log.from) /
                        (log.DurationS() + 1);
    const std::size_t window = std::min(kWindows - 1, static_cast<std::size_t>(std::max(0.0, part) * kWindows));
    sums.at(window) += point.weight_s * (point.temp_c - c_per_w * point.power_w);
    weights_s.at(window) += point.weight_s;
  }
  ByWindow base_c;
  for (std::size_t window = 0; window < kWindows; ++window) {
    if (weights_s.at(window) >= kLeastLoadedS) base_c.at(window) = sums.at(window) / weights_s.at(window);
  }
  return base_c;
}

void SetLevels(std::vector<Node>& nodes, double c_per_w, const Interval& log) {
  std::vector<std::array<std::vector<double>, kWindows>> offsets_c(nodes.size());
  const std::size_t slots = nodes.front().assessment->gpus.size();
  for (std::size_t slot = 0; slot < slots; ++slot) {
    std::vector<ByWindow> bases_c;
    std::vector<double> all_c;
    for (const Node& node : nodes) {
      bases_c.push_back(BaseOf(node.assessment->profile, slot, c_per_w, log));
      for (const std::optional<double>& base_c : bases_c.back()) {
        if (base_c) all_c.push_back(*base_c);
      }
    }
    if (all_c.empty()) continue;
    const double usual_c = stats::Median(all_c);
    for (std::size_t i = 0; i < nodes.size() * kWindows; ++i) {
      if (const auto base_c = bases_c[i / kWindows].at(i % kWindows))
        offsets_c[i / kWindows].at(i % kWindows).push_back(*base_c - usual_c);
    }
  }
  for (std::size_t i = 0; i < nodes.size() * kWindows; ++i) {
    const std::vector<double>& own_c = offsets_c[i / kWindows].at(i % kWindows);
    if (2 * own_c.size() > slots) nodes[i / kWindows].level_c.at(i % kWindows) = stats::Median(own_c);
  }
}

// Notes the excess of the rack's nodes, if most of them are over the other racks' by more than those scatter.
void CompareRack(std::vector<Node>& nodes, const std::string& rack, std::size_t window, const Interval& period) {
  std::vector<double> inside_c;
  std::vector<double> outside_c;
  for (const Node& node : nodes) {
    if (const auto level_c = node.level_c.at(window)) (node.rack == rack ? inside_c : outside_c).push_back(*level_c);
  }
  if (inside_c.size() < kLeastInside || outside_c.size() < kLeastOutside) return;
  const double usual_c = stats::Median(outside_c);
  if (stats::Quantile(inside_c, 0.25) - usual_c < kLeastExcessC) return;
  if (stats::Median(inside_c) - usual_c < kDeviationsForFault * stats::RobustDeviation(outside_c, usual_c)) return;
  for (Node& node : nodes) {
    const std::optional<double> level_c = node.level_c.at(window);
    if (node.rack != rack || !level_c || *level_c - usual_c < kLeastExcessC) continue;
    node.excesses_c.push_back(*level_c - usual_c);
    node.warm = Interval{node.warm.value_or(period).from, period.until};
  }
}

void CompareRacks(std::vector<Node>& nodes) {
  Interval log{std::numeric_limits<TimeNs>::max(), 0};
  std::vector<double> resistances;
  std::map<std::string, std::size_t> sizes;
  for (const Node& node : nodes) {
    const auto& rounds = node.assessment->host->gpus.rounds;
    log = {std::min(log.from, rounds.first_time), std::max(log.until, rounds.last_time)};
    ++sizes[node.rack];
    for (const thermal::GpuAssessment& gpu : node.assessment->gpus) {
      if (gpu.loaded && gpu.resistance_c_per_w) resistances.push_back(*gpu.resistance_c_per_w);
    }
  }
  if (resistances.empty() || sizes.size() < 2) return;
  SetLevels(nodes, stats::Median(resistances), log);
  const TimeNs window_ns = (log.until - log.from) / static_cast<TimeNs>(kWindows);
  for (const auto& [rack, size] : sizes) {
    for (std::size_t window = 0; window < kWindows && size >= kLeastInside; ++window) {
      const TimeNs from = log.from + static_cast<TimeNs>(window) * window_ns;
      CompareRack(nodes, rack, window, {from, from + window_ns});
    }
  }
}

struct Warmth {
  Interval period;
  double excess_c = 0;
};

// A node that alone is not far enough over its peers counts once a neighbour in its rack is hot.
std::optional<Warmth> WarmthOf(const Node& node, bool beside_hot_node) {
  const thermal::NodeAssessment& own = *node.assessment;
  const telemetry::Series& rounds = own.host->gpus.rounds;
  if (beside_hot_node && own.cooling == thermal::Rating::kNormal && own.excess_c >= kLeastExcessC)
    return Warmth{{rounds.first_time, rounds.last_time}, *own.excess_c};
  if (!node.warm || std::ssize(node.excesses_c) < kLeastWarmWindows) return std::nullopt;
  return Warmth{*node.warm, stats::Median(node.excesses_c)};
}

Finding WarmNodeFinding(const Node& node, const Warmth& warmth) {
  Finding finding{.kind = Kind::kHotNode,
                  .severity = Severity::kWarning,
                  .cause = Cause::kHeat,
                  .host = node.assessment->host->host,
                  .symptom = HotNode{.excess_c = warmth.excess_c, .is_sure = true, .against_other_racks = true},
                  .remedy = Remedy::kCheckNodeCooling};
  finding.SetSeen(warmth.period);
  const Interval since{warmth.period.until, node.assessment->host->gpus.rounds.last_time};
  if (node.assessment->has_cooled || (node.level_c.back() && since.DurationS() >= kSecondsPerDay))
    finding.Resolve(Resolution::kRanWell);
  return finding;
}

}  // namespace

void AddNodesOfWarmRacks(const ledger::Cluster& cluster, const std::vector<thermal::NodeAssessment>& nodes,
                         std::vector<Finding>& findings) {
  std::map<std::pair<std::string, std::size_t>, std::vector<Node>> alike;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const ledger::Machine& machine = cluster.machines[i];
    if (!machine.rack.empty() && machine.HasDatedTelemetry())
      alike[{nodes[i].gpus.front().device->identity.model, nodes[i].gpus.size()}].push_back({&nodes[i], machine.rack});
  }
  std::map<std::string, Finding> warm;
  for (auto& [kind, peers] : alike) {
    CompareRacks(peers);
    std::set<std::string> racks_with_hot_node;
    for (const Node& node : peers) {
      if (node.assessment->cooling == thermal::Rating::kHot) racks_with_hot_node.insert(node.rack);
    }
    for (const Node& node : peers) {
      if (const auto warmth = WarmthOf(node, racks_with_hot_node.contains(node.rack)))
        warm.emplace(node.assessment->host->host, WarmNodeFinding(node, *warmth));
    }
  }
  for (Finding& finding : findings) {
    const auto found = finding.kind == Kind::kHotNode ? warm.find(finding.host) : warm.end();
    if (found == warm.end()) continue;
    finding.symptom = found->second.symptom;
    finding.severity = Severity::kWarning;
    warm.erase(found);
  }
  for (auto& [host, finding] : warm) findings.push_back(std::move(finding));
}

}  // namespace gputriage::diagnose
