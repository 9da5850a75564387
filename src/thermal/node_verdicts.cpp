#include <algorithm>
#include <cmath>

#include "thermal/node_state.h"

// A whole node against others at a like power, since fans make temperature less than proportional to power.

namespace gputriage::thermal {
namespace {

constexpr std::size_t kLeastPeers = 4;
constexpr std::ptrdiff_t kPeersEachSide = 32;
constexpr double kLikePower = 0.2;
constexpr double kLeastExcessC = 5;
constexpr double kDeviationsForFault = 4;

// A node's typical loaded GPU, in an average slot.
struct NodePoint {
  NodeState* node = nullptr;
  double power_w = 0;
  double temp_c = 0;
  double resistance_c_per_w = 0;
  std::optional<double> inlet_c;
  bool lasting = true;
  std::optional<double> last_day_change_c;  // against its whole log, at equal power
};

std::optional<NodePoint> PointOf(NodeState& node) {
  std::vector<double> levels;
  OperatingPoint mean;
  OperatingPoint last_day;
  NodePoint point{.node = &node};
  for (std::size_t i = 0; i < node.profile.gpus.size(); ++i) {
    if (!node.IsComparable(i)) continue;
    levels.push_back(*node.log_resistance[i] - node.slot_effect[i]);
    mean.Add(node.profile.gpus[i].whole);
    last_day.Add(node.profile.gpus[i].last_day);
    point.lasting &= node.IsLasting(i);
  }
  // With most of it idle, the few loaded GPUs may all be in one row.
  if (levels.empty() || 4 * levels.size() < (node.result.basis == SlotBasis::kPeers ? 2 : 3) * node.profile.gpus.size())
    return std::nullopt;
  point.power_w = mean.power_w;
  point.resistance_c_per_w = std::exp(stats::Median(levels));
  point.temp_c = mean.inlet_c + node.base_offset_c + point.resistance_c_per_w * mean.power_w;
  if (last_day.weight_s >= kLeastLastDayS * static_cast<double>(levels.size()))
    point.last_day_change_c =
        last_day.temp_c - mean.temp_c - point.resistance_c_per_w * (last_day.power_w - mean.power_w);
  if (node.profile.has_inlet) point.inlet_c = mean.inlet_c;
  return point;
}

void Judge(const NodePoint& point, std::span<const NodePoint> nearby) {
  std::vector<double> temps_c;
  std::vector<double> inlets_c;
  for (const NodePoint& peer : nearby) {
    if (peer.node->profile.host->host == point.node->profile.host->host ||
        std::abs(peer.power_w / point.power_w - 1) > kLikePower)
      continue;
    temps_c.push_back(peer.temp_c + peer.resistance_c_per_w * (point.power_w - peer.power_w));
    if (peer.inlet_c) inlets_c.push_back(*peer.inlet_c);
  }
  if (temps_c.size() < kLeastPeers) return;
  NodeAssessment& result = point.node->result;
  const double usual_c = stats::Median(temps_c);
  result.excess_c = point.temp_c - usual_c;
  if (point.inlet_c && inlets_c.size() >= kLeastPeers) result.inlet_excess_c = *point.inlet_c - stats::Median(inlets_c);

  const double few_peers = 1 + 4 / static_cast<double>(temps_c.size());
  const bool hot = *result.excess_c >=
                   std::max(kLeastExcessC, kDeviationsForFault * stats::RobustDeviation(temps_c, usual_c) * few_peers);
  result.has_cooled = hot && point.last_day_change_c && *result.excess_c + *point.last_day_change_c < kLeastExcessC / 2;
  result.cooling =
      point.lasting ? (hot ? Rating::kHot : Rating::kNormal) : (hot ? Rating::kSuspect : Rating::kUntested);
}

}  // namespace

void JudgeNodes(const std::vector<NodeState*>& nodes) {
  std::vector<NodePoint> points;
  for (NodeState* node : nodes) {
    if (const auto point = PointOf(*node)) points.push_back(*point);
  }
  std::ranges::stable_sort(points, std::less(), &NodePoint::power_w);
  for (auto point = points.begin(); point != points.end(); ++point) {
    Judge(*point, {point - std::min(kPeersEachSide, point - points.begin()),
                   point + std::min(kPeersEachSide + 1, points.end() - point)});
  }
}

}  // namespace gputriage::thermal
