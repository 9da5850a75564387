#include "energy/control/capacity_table.h"

#include <algorithm>
#include <cmath>

#include "energy/serving/pool_trial.h"

namespace gputriage::control {
namespace {

constexpr double kAssumedLengthSigma = 0.8;  // counters give only the mean lengths
constexpr double kLengthsWithin = 0.25;

}  // namespace

CapacityTable::CapacityTable(const serving::Profile& model, const serving::LatencyTargets& targets, int gpus,
                             double prompt_tokens, double output_tokens)
    : gpus_(gpus),
      prompt_tokens_(std::max(1.0, prompt_tokens)),
      output_tokens_(std::max(1.0, output_tokens)),
      points_{{0, model.IdlePowerW(gpus, model.lowest_mhz)}} {
  serving::PoolTrial trial{.instances = 4,
                           .gpus = gpus,
                           .prompt_tokens = prompt_tokens_,
                           .output_tokens = output_tokens_,
                           .length_sigma = kAssumedLengthSigma,
                           .requests = 6000,
                           .targets = targets};
  const double knee_mhz = std::clamp(model.KneeMhz(), model.lowest_mhz, model.highest_mhz);
  for (const double height : {0.0, 0.35, 0.7, 1.0}) {
    trial.clock_mhz = std::lerp(knee_mhz, model.highest_mhz, height);
    Point best;
    double too_many_per_s = PrefillTokensPerS(model, gpus, trial.clock_mhz) / (prompt_tokens_ + output_tokens_) * 1.2;
    for (int step = 0; step < 7; ++step) {
      trial.requests_per_s = (best.requests_per_s + too_many_per_s) / 2;
      const serving::TrialResult result = RunTrial(model, trial);
      if (result.log.MeetsTargets()) {
        best = {trial.requests_per_s, result.power_w};
      } else {
        too_many_per_s = trial.requests_per_s;
      }
    }
    if (best.requests_per_s <= points_.back().requests_per_s) continue;
    if (points_.size() == 1) {
      // Power climbs steeply from idle, since the first request already keeps the GPUs busy.
      trial.requests_per_s = best.requests_per_s / 4;
      points_.push_back({trial.requests_per_s, RunTrial(model, trial).power_w});
    }
    points_.push_back(best);
  }
}

bool CapacityTable::SuitsLengths(double prompt_tokens, double output_tokens) const {
  return std::abs(std::max(1.0, prompt_tokens) / prompt_tokens_ - 1) < kLengthsWithin &&
         std::abs(std::max(1.0, output_tokens) / output_tokens_ - 1) < kLengthsWithin;
}

double CapacityTable::RequestsPerS(const Demand& demand) const {
  return std::max(demand.prompt_tokens_per_s / prompt_tokens_, demand.output_tokens_per_s / output_tokens_);
}

double CapacityTable::PowerW(double requests_per_s) const {
  const auto above = std::ranges::upper_bound(points_, requests_per_s, std::less(), &Point::requests_per_s);
  if (above == points_.end()) return points_.back().power_w;
  const Point& below = *(above - 1);
  return std::lerp(below.power_w, above->power_w,
                   (requests_per_s - below.requests_per_s) / (above->requests_per_s - below.requests_per_s));
}

}  // namespace gputriage::control
