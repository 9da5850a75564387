#include "energy/control/capacity.h"

#include <algorithm>
#include <cmath>

#include "energy/serving/pool_trial.h"

namespace gputriage::control {
namespace {

constexpr double kAssumedLengthSigma = 0.8;  // counters give only the mean lengths
constexpr double kLengthsWithin = 0.25;

}  // namespace

Capacity::Capacity(const serving::Profile& model, const serving::LatencyTargets& targets, int gpus,
                   double prompt_tokens, double output_tokens)
    : prompt_tokens_(std::max(1.0, prompt_tokens)), output_tokens_(std::max(1.0, output_tokens)) {
  serving::PoolTrial trial{.instances = 4,
                           .gpus = gpus,
                           .clock_mhz = model.highest_mhz,
                           .prompt_tokens = prompt_tokens_,
                           .output_tokens = output_tokens_,
                           .length_sigma = kAssumedLengthSigma,
                           .requests = 6000,
                           .targets = targets};
  double too_many_per_s = PrefillTokensPerS(model, gpus, trial.clock_mhz) / (prompt_tokens_ + output_tokens_) * 1.2;
  for (int step = 0; step < 7; ++step) {
    trial.requests_per_s = (requests_per_s_ + too_many_per_s) / 2;
    (RunTrial(model, trial).log.MeetsTargets() ? requests_per_s_ : too_many_per_s) = trial.requests_per_s;
  }
}

bool Capacity::SuitsLengths(double prompt_tokens, double output_tokens) const {
  return std::abs(std::max(1.0, prompt_tokens) / prompt_tokens_ - 1) < kLengthsWithin &&
         std::abs(std::max(1.0, output_tokens) / output_tokens_ - 1) < kLengthsWithin;
}

double Capacity::InstancesFor(const Demand& demand) const {
  if (requests_per_s_ == 0) return INFINITY;
  return std::max(demand.prompt_tokens_per_s / prompt_tokens_, demand.output_tokens_per_s / output_tokens_) /
         requests_per_s_;
}

}  // namespace gputriage::control
