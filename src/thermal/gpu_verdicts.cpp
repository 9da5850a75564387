#include <algorithm>
#include <cmath>
#include <functional>

#include "stats/distributions.h"
#include "thermal/creep.h"
#include "thermal/node_state.h"

// From a GPU's expected resistance to its excess, and whether that is large, lasting or growing.

namespace gputriage::thermal {
namespace {

constexpr double kLeastExcessByPeersC = 2;
constexpr double kLeastExcessByGroupsC = 4;
constexpr double kLeastExcessInScrapeC = 8;
constexpr std::size_t kLeastBlocks = 6;

// How a GPU's log resistance moved from its own mean, beyond what its neighbours' did, in each block that has it.
struct Course {
  std::vector<double> days;
  std::vector<double> moves;
  std::vector<double> weights_s;
};

// How a GPU's log resistance at one point stands against its own mean, beyond how its neighbours' do.
std::optional<double> MoveAt(const NodeState& node, std::size_t gpu,
                             const std::function<OperatingPoint(const GpuProfile&)>& point_of) {
  const auto move = [&](std::size_t i) -> std::optional<double> {
    const OperatingPoint point = point_of(node.profile.gpus[i]);
    if (point.readings == 0 || node.RiseC(point) <= 0) return std::nullopt;
    return std::log(node.RiseC(point) / point.power_w) - *node.log_resistance[i];
  };
  std::vector<double> neighbours;
  for (std::size_t i = 0; i < node.profile.gpus.size(); ++i) {
    const bool alike = i != gpu && node.log_resistance[i] && node.IsComparable(i) == node.IsComparable(gpu);
    if (const auto other = alike ? move(i) : std::nullopt) neighbours.push_back(*other);
  }
  const std::optional<double> own = move(gpu);
  return own && !neighbours.empty() ? std::optional(*own - stats::Median(neighbours)) : std::nullopt;
}

Course CourseOf(const NodeState& node, std::size_t gpu) {
  Course course;
  for (std::size_t block = 0; block < kBlockCount; ++block) {
    const auto move = MoveAt(node, gpu, [block](const GpuProfile& profile) { return profile.blocks[block]; });
    if (!move) continue;
    course.days.push_back(node.profile.BlockDay(block));
    course.moves.push_back(*move);
    course.weights_s.push_back(node.profile.gpus[gpu].blocks[block].weight_s);
  }
  return course;
}

// The standard error of the mean of the blocks, widened by their remaining autocorrelation.
double BlockError(const std::vector<double>& moves) {
  const auto count = static_cast<double>(moves.size());
  const std::span<const double> all(moves);
  const double lag_one =
      std::clamp(stats::Correlation(all.first(all.size() - 1), all.subspan(1)).value_or(0), 0.0, 0.8);
  return stats::StandardDeviation(moves) * std::sqrt((1 + lag_one) / (1 - lag_one) / count);
}

// Whether the last quarter of the log is over the limit by itself, for a fault that began part-way.
std::optional<double> RecentResidual(const Course& course, double residual, double limit) {
  constexpr std::size_t kRecentBlocks = kBlockCount / 4;
  constexpr double kLastingS = 600;
  if (course.moves.size() < kLeastBlocks) return std::nullopt;
  const auto recent = std::span(course.moves).last(kRecentBlocks);
  const double recent_s = stats::Mean(std::span(course.weights_s).last(kRecentBlocks)) * kRecentBlocks;
  const bool changed = stats::Mean(recent) - course.moves.front() > limit / 2;
  if (recent_s < kLastingS || !changed || residual + std::ranges::min(recent) < limit) return std::nullopt;
  return residual + stats::Mean(recent);
}

void JudgeGpu(const NodeState& node, std::size_t i, GpuAssessment& gpu) {
  const Expectation& expected = node.expected[i];
  const OperatingPoint& whole = node.profile.gpus[i].whole;
  const double predicted_c = std::exp(*expected.log_resistance) * whole.power_w;
  const double residual = *node.log_resistance[i] - *expected.log_resistance;
  gpu.excess_share = std::expm1(residual);
  gpu.excess_c = predicted_c * *gpu.excess_share;

  // An error in the base temperature cancels only between GPUs at equal power.
  const double base_error_c = node.base_error_c * std::abs(1 - whole.power_w / expected.peer_power_w);
  const Course course = CourseOf(node, i);
  if (course.moves.size() >= 3) {
    const double error_c = std::hypot(predicted_c * std::hypot(BlockError(course.moves), expected.error), base_error_c);
    const double reach_c = stats::StudentQuantile(0.975, static_cast<double>(course.moves.size() - 1)) * error_c;
    gpu.excess_interval_c = stats::Interval{*gpu.excess_c - reach_c, *gpu.excess_c + reach_c};
  }
  if (!node.IsComparable(i) || !expected.limit) return;

  const double least_c = node.result.basis == SlotBasis::kPeers ? kLeastExcessByPeersC : kLeastExcessByGroupsC;
  const double limit_c = std::max(least_c, predicted_c * std::expm1(*expected.limit)) + 2 * base_error_c;
  if (!node.IsLasting(i)) {
    if (*gpu.excess_c >= std::max(limit_c, kLeastExcessInScrapeC)) gpu.cooling = Rating::kSuspect;
    return;
  }
  const double limit = std::log1p(limit_c / predicted_c);
  const auto hot_blocks = std::ranges::count_if(course.moves, [&](double move) { return residual + move > limit / 2; });
  const bool throughout = residual >= limit && 4 * static_cast<std::size_t>(hot_blocks) >= 3 * course.moves.size();
  std::optional<double> recent = RecentResidual(course, residual, limit);
  // A quarter of a long log is weeks, which is too long to wait for a fault or for its repair to show.
  const auto last_day =
      node.profile.gpus[i].last_day.weight_s >= kLeastLastDayS ? MoveAt(node, i, &GpuProfile::last_day) : std::nullopt;
  if (last_day && !recent && !throughout && *last_day >= limit && residual + *last_day >= 2 * limit)
    recent = residual + *last_day;
  gpu.has_cooled = last_day && residual + *last_day < limit / 2 && *last_day < -limit / 2;
  if (recent) gpu.recent_excess_c = predicted_c * std::expm1(*recent);
  gpu.cooling = throughout || recent ? Rating::kHot : residual >= limit ? Rating::kSuspect : Rating::kNormal;
  // One that draws less than its peers and is no warmer than they are may only have a power sensor that reads low.
  const bool no_warmer = node.RiseC(whole) < std::exp(*expected.log_resistance) * expected.peer_power_w + least_c / 2;
  if (gpu.cooling == Rating::kHot && !recent && no_warmer) gpu.cooling = Rating::kSuspect;
  gpu.creep = FindCreep(course.days, course.moves, predicted_c);
}

}  // namespace

void JudgeGpus(NodeState& node) {
  for (std::size_t i = 0; i < node.profile.gpus.size(); ++i) {
    const GpuProfile& profile = node.profile.gpus[i];
    GpuAssessment& gpu = node.result.gpus.emplace_back();
    gpu.device = &node.profile.host->gpus.devices[i];
    if (profile.whole.readings == 0) continue;
    gpu.loaded = node.IsComparable(i);
    gpu.temp_c = profile.whole.temp_c;
    gpu.power_w = profile.whole.power_w;
    gpu.slot_factor = std::exp(node.slot_effect[i]);
    if (!node.log_resistance[i]) continue;
    gpu.resistance_c_per_w = std::exp(*node.log_resistance[i]);
    if (node.expected[i].log_resistance) JudgeGpu(node, i, gpu);
  }
}

}  // namespace gputriage::thermal
