#pragma once

#include <vector>

#include "energy/control/demand_forecast.h"
#include "energy/serving/profile.h"
#include "energy/serving/workload.h"

namespace gputriage::control {

// What one instance can carry inside the targets, and at what power, found by simulating the controller's own model.
class CapacityTable {
 public:
  CapacityTable(const serving::Profile& model, const serving::LatencyTargets& targets, int gpus, double prompt_tokens,
                double output_tokens);

  int Gpus() const { return gpus_; }
  bool SuitsLengths(double prompt_tokens, double output_tokens) const;
  // In the table's own requests, by whichever kind of token asks for more.
  double RequestsPerS(const Demand& demand) const;

  double MostRequestsPerS() const { return points_.back().requests_per_s; }
  // At the lowest clock that carries the rate.
  double PowerW(double requests_per_s) const;

 private:
  struct Point {
    double requests_per_s = 0;
    double power_w = 0;
  };

  int gpus_;
  double prompt_tokens_;
  double output_tokens_;
  std::vector<Point> points_;  // by rate, from idle
};

}  // namespace gputriage::control
