#pragma once

#include "energy/control/demand_forecast.h"
#include "energy/serving/profile.h"
#include "energy/serving/workload.h"

namespace gputriage::control {

// What one instance can carry inside the targets at the highest clock, found by simulating the controller's own model.
class Capacity {
 public:
  Capacity(const serving::Profile& model, const serving::LatencyTargets& targets, int gpus, double prompt_tokens,
           double output_tokens);

  bool SuitsLengths(double prompt_tokens, double output_tokens) const;
  // By whichever kind of token asks for more. Infinite where no rate meets the targets.
  double InstancesFor(const Demand& demand) const;

 private:
  double prompt_tokens_;
  double output_tokens_;
  double requests_per_s_ = 0;
};

}  // namespace gputriage::control
