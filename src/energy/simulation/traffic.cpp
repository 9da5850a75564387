#include "energy/simulation/traffic.h"

#include <algorithm>
#include <cmath>

#include "energy/serving/arrivals.h"

namespace gputriage::simulation {

Traffic CountTraffic(const World& world) {
  const serving::Workload& workload = world.request->workload;
  Traffic traffic;
  serving::Arrivals arrivals(workload, world.request->seed, DoubledFromS(world));
  for (; !arrivals.Done(); arrivals.Advance()) {
    const double prompt = arrivals.Peek().prompt_tokens;
    const double output = arrivals.Peek().output_tokens;
    ++traffic.requests;
    traffic.prompt_tokens += arrivals.Peek().prompt_tokens;
    traffic.output_tokens += arrivals.Peek().output_tokens;
    traffic.work_tokens += prompt + prompt * prompt / (2 * world.profile.attention_tokens) + output - 1;
    traffic.context_tokens += (output - 1) * (prompt + output / 2);
  }
  return traffic;
}

double GpuLowerBoundKwh(const serving::Profile& profile, const Traffic& traffic) {
  constexpr int kClocks = 64;
  constexpr double kContextTokens = 1000;
  double token_j = INFINITY;
  double context_j = INFINITY;
  for (const int gpus : profile.sizes) {
    for (int clock = 0; clock <= kClocks; ++clock) {
      const double clock_mhz = std::lerp(profile.lowest_mhz, profile.highest_mhz, static_cast<double>(clock) / kClocks);
      for (std::uint32_t tokens = 64; tokens <= serving::EngineLimits().tokens_per_iteration; tokens += 64) {
        token_j =
            std::min(token_j, profile.Iteration(gpus, clock_mhz, {static_cast<double>(tokens)}).energy_j / tokens);
      }
      const double added_j = profile.Iteration(gpus, clock_mhz, {1, kContextTokens}).energy_j -
                             profile.Iteration(gpus, clock_mhz, {1}).energy_j;
      context_j = std::min(context_j, added_j / kContextTokens);
    }
  }
  return (token_j * traffic.work_tokens + context_j * traffic.context_tokens) / kJoulesPerKwh;
}

}  // namespace gputriage::simulation
