#include "energy/control/planner.h"

#include <algorithm>
#include <cmath>

#include "base/time.h"

namespace gputriage::control {
namespace {

constexpr std::size_t kQuietWindows = 3;
constexpr double kTolerableMisses = 0.005;
constexpr double kMostDistrust = 2;
// A change of size must repay its starts within this time, with this much to spare for the model's error.
constexpr double kPaybackS = kSecondsPerHour;
constexpr double kLeastGain = 0.05;

}  // namespace

Planner::Planner(serving::Profile model, PlannerSettings settings, Pool initial)
    : model_(std::move(model)), settings_(std::move(settings)), forecast_(settings_.boot_s), pool_(initial) {}

void Planner::Step(double time_s, const Activity& activity, double step_s) {
  if (!forecast_.Add(activity, step_s)) return;
  // Until the margin is known, the fleet stays as it was handed over.
  if (const auto margin = settings_.fixed_margin ? settings_.fixed_margin : forecast_.Margin()) Plan(time_s, *margin);
}

const CapacityTable& Planner::Table(int gpus) {
  const auto found = tables_.find(gpus);
  if (found != tables_.end() && found->second.SuitsLengths(forecast_.MeanPromptTokens(), forecast_.MeanOutputTokens()))
    return found->second;
  return tables_
      .insert_or_assign(gpus, CapacityTable(model_, settings_.targets, gpus, forecast_.MeanPromptTokens(),
                                            forecast_.MeanOutputTokens()))
      .first->second;
}

Planner::Option Planner::Price(double time_s, Pool pool) {
  const CapacityTable& table = Table(pool.gpus_per_instance);
  const double gpu_w = table.PowerW(table.RequestsPerS(forecast_.Mean()) / pool.instances) / pool.gpus_per_instance;
  return {pool, pool.Gpus() * settings_.power_w(time_s, gpu_w)};
}

Planner::Option Planner::Cheapest(double time_s, int gpus, double margin) {
  const CapacityTable& table = Table(gpus);
  const int most = settings_.most_gpus / gpus;
  const double needed = table.MostRequestsPerS() > 0
                            ? table.RequestsPerS(forecast_.Peak()) * margin * distrust_ / table.MostRequestsPerS()
                            : INFINITY;
  if (needed > most) return {{most, gpus}, INFINITY};
  Option best = Price(time_s, {std::max(1, static_cast<int>(std::ceil(needed))), gpus});
  // More instances at a lower clock save on the GPUs, and pay for their hosts.
  while (!settings_.fixed_margin && best.pool.instances < most) {
    const Option more = Price(time_s, {best.pool.instances + 1, gpus});
    if (more.power_w >= best.power_w) break;
    best = more;
  }
  return best;
}

void Planner::Plan(double time_s, double margin) {
  const bool could_grow = pool_.Gpus() + pool_.gpus_per_instance <= settings_.most_gpus;
  if (!settings_.fixed_margin) {
    const bool missed = could_grow && forecast_.MissShare() > kTolerableMisses;
    distrust_ = std::clamp(distrust_ * (missed ? 1.05 : 0.995), 1.0, kMostDistrust);
  }
  // Up at once, and down only after some quiet windows.
  recent_wishes_.push_back(Cheapest(time_s, pool_.gpus_per_instance, margin).pool.instances);
  if (recent_wishes_.size() > kQuietWindows) recent_wishes_.pop_front();
  const int highest = std::ranges::max(recent_wishes_);
  if (highest > pool_.instances || recent_wishes_.size() == kQuietWindows) pool_.instances = highest;
  if (!settings_.fixed_margin && time_s - resized_at_s_ >= kPaybackS) ConsiderOtherSizes(time_s, margin);
}

void Planner::ConsiderOtherSizes(double time_s, double margin) {
  const Option present = Cheapest(time_s, pool_.gpus_per_instance, margin);
  double least_cost = (1 - kLeastGain) * present.power_w * kPaybackS * settings_.weight(time_s + kPaybackS / 2);
  for (const int gpus : model_.sizes) {
    // The new pool starts beside the old one, and must be able to grow as far.
    const bool fits =
        gpus != present.pool.gpus_per_instance && gpus <= settings_.most_gpus && std::isfinite(present.power_w);
    if (!fits || Table(gpus).MostRequestsPerS() * std::floor(settings_.most_gpus / static_cast<double>(gpus)) <
                     0.95 * Table(present.pool.gpus_per_instance).MostRequestsPerS() *
                         std::floor(settings_.most_gpus / static_cast<double>(present.pool.gpus_per_instance)))
      continue;
    const Option other = Cheapest(time_s, gpus, margin);
    const double cost = other.power_w * (kPaybackS * settings_.weight(time_s + kPaybackS / 2) +
                                         settings_.boot_s * settings_.weight(time_s));
    if (cost >= least_cost || other.pool.Gpus() + present.pool.Gpus() > settings_.most_gpus) continue;
    least_cost = cost;
    pool_ = other.pool;
    resized_at_s_ = time_s;
    recent_wishes_.clear();
  }
}

}  // namespace gputriage::control
