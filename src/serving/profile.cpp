#include "serving/profile.h"

#include <algorithm>
#include <cmath>

namespace gputriage::serving {
namespace {

double VoltageSquared(const Profile& profile, double phi) {
  const double voltage = 1 + profile.voltage_slope * std::max(0.0, phi - profile.knee);
  return voltage * voltage;
}

Cost Uncapped(const Profile& profile, double gpus, double clock_mhz, const Batch& batch) {
  const double phi = clock_mhz / profile.reference_mhz;
  const double x = profile.reference_mhz / clock_mhz;
  const double memory = profile.weights_ms * profile.weights_ms;
  const double compute = std::pow(x * profile.token_ms * batch.tokens, 2);
  const double time_ms = (std::sqrt(std::sqrt(memory * memory + compute * compute)) +
                          profile.link_ms * batch.tokens * (gpus - 1) + x * profile.context_ms * batch.context_tokens) /
                             gpus +
                         x * profile.launch_ms + profile.fixed_ms + profile.sequence_ms * batch.sequences;
  const double v2 = VoltageSquared(profile, phi);
  const double base_w = gpus * (profile.static_w + (profile.clocked_w + profile.busy_w) * phi * v2);
  return {time_ms * 1e-3, time_ms * 1e-3 * base_w + profile.iteration_j + v2 * profile.token_j * batch.tokens};
}

}  // namespace

Cost Profile::Iteration(int gpus, double clock_mhz, const Batch& batch) const {
  const double limit_w = power_limit_w * gpus;
  Cost cost = Uncapped(*this, gpus, clock_mhz, batch);
  // Power is close to the square of the clock here, so a few steps settle on the limit.
  for (int step = 0; step < 6 && cost.energy_j > 1.0005 * limit_w * cost.time_s; ++step) {
    clock_mhz *= std::sqrt(limit_w * cost.time_s / cost.energy_j);
    cost = Uncapped(*this, gpus, clock_mhz, batch);
  }
  return cost;
}

double Profile::IdlePowerW(int gpus, double clock_mhz) const {
  const double phi = clock_mhz / reference_mhz;
  return gpus * (static_w + clocked_w * phi * VoltageSquared(*this, phi));
}

}  // namespace gputriage::serving
