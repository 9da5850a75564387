#include <algorithm>
#include <cmath>
#include <span>

#include "thermal/node_state.h"

// A node by itself. Its GPUs usually fall into a front and a back row, and each is compared with the nearer.

namespace gputriage::thermal {
namespace {

constexpr double kRowsApart = 0.08;  // less than this between two groups is natural variation
constexpr double kLeastFault = 0.12;
// The back row's resistance is up to 1.7 times the front row's. Beyond that, no slot explains it.
constexpr double kBeyondAnySlot = 0.6;
constexpr double kRowsApartAtMostC = 25;  // a group that is hotter still is no row, but several bad GPUs

using Members = std::span<const std::size_t>;

std::vector<double> LevelsOf(const NodeState& node, Members members) {
  std::vector<double> levels;
  for (const std::size_t i : members) levels.push_back(*node.log_resistance[i]);
  return levels;
}

double Scatter(const std::vector<double>& levels) {
  const double centre = stats::Median(levels);
  double sum = 0;
  for (const double level : levels) sum += std::abs(level - centre);
  return sum;
}

// `sorted` as one group, or as the two that fit it best.
std::vector<Members> Rows(const NodeState& node, Members sorted) {
  std::vector<Members> best = {sorted};
  double least = INFINITY;
  // In a large node one GPU is not a row: it may be a second bad one.
  const std::size_t smallest = sorted.size() > 4 ? 2 : 1;
  for (std::size_t cut = smallest; cut + smallest <= sorted.size(); ++cut) {
    const std::vector<double> front = LevelsOf(node, sorted.first(cut));
    const std::vector<double> back = LevelsOf(node, sorted.subspan(cut));
    if (stats::Median(back) - stats::Median(front) < kRowsApart || Scatter(front) + Scatter(back) >= least) continue;
    least = Scatter(front) + Scatter(back);
    best = {sorted.first(cut), sorted.subspan(cut)};
  }
  return best;
}

Expectation ExpectOf(const NodeState& node, std::size_t gpu, std::vector<std::size_t> others) {
  std::erase(others, gpu);
  if (others.empty()) return {};
  const auto distance = [&](Members row) {
    return std::abs(stats::Median(LevelsOf(node, row)) - *node.log_resistance[gpu]);
  };
  std::vector<Members> rows = Rows(node, others);
  const auto rise_c = [&](Members row) {
    return std::exp(stats::Median(LevelsOf(node, row))) * node.profile.gpus[gpu].whole.power_w;
  };
  if (rise_c(rows.back()) - rise_c(rows.front()) > kRowsApartAtMostC) rows.pop_back();
  const Members row = *std::ranges::min_element(rows, std::less(), distance);
  const std::vector<double> levels = LevelsOf(node, row);
  const double deviation = levels.size() > 1 ? stats::StandardDeviation(levels) : kRowsApart / 2;

  Expectation expected{.log_resistance = stats::Median(levels),
                       .error = deviation / std::sqrt(static_cast<double>(levels.size()))};
  for (const std::size_t i : row)
    expected.peer_power_w += node.profile.gpus[i].whole.power_w / static_cast<double>(row.size());
  // Below the hottest row, the excess may be the next row's; and its own row may be among the idle GPUs.
  if (row.data() != rows.back().data()) {
    expected.limit = std::max(kBeyondAnySlot, *node.log_resistance[others.back()] - *expected.log_resistance);
  } else if (row.size() < 2 || 4 * (others.size() + 1) < 3 * node.profile.gpus.size()) {
    expected.limit = kBeyondAnySlot;
  } else {
    expected.limit = std::max(kLeastFault, levels.back() - *expected.log_resistance + kRowsApart);
  }
  return expected;
}

}  // namespace

void ExpectFromGroups(NodeState& node) {
  // Idle GPUs are compared with each other, for the record; they are never called hot.
  for (const bool comparable : {true, false}) {
    std::vector<std::size_t> alike;
    for (std::size_t i = 0; i < node.profile.gpus.size(); ++i) {
      if (node.log_resistance[i] && node.IsComparable(i) == comparable) alike.push_back(i);
    }
    if (alike.size() < 2) continue;
    std::ranges::stable_sort(alike, std::less(), [&](std::size_t i) { return *node.log_resistance[i]; });
    double mean = 0;
    for (const std::size_t i : alike) {
      node.expected[i] = ExpectOf(node, i, alike);
      mean += *node.expected[i].log_resistance / static_cast<double>(alike.size());
    }
    // Two GPUs are each other's expectation, which says nothing of slots.
    for (const std::size_t i : alike)
      node.slot_effect[i] = alike.size() > 2 ? *node.expected[i].log_resistance - mean : 0;
    node.result.basis = SlotBasis::kGroups;
  }
}

}  // namespace gputriage::thermal
