#include "energy/serving/pool_trial.h"

#include <cmath>

#include "base/random.h"

namespace gputriage::serving {

double PrefillTokensPerS(const Profile& profile, int gpus, double clock_mhz) {
  const double tokens = EngineLimits().tokens_per_iteration;
  return tokens / profile.Iteration(gpus, clock_mhz, {tokens * (1 + tokens / 2 / profile.attention_tokens)}).time_s;
}

TrialResult RunTrial(const Profile& profile, const PoolTrial& trial) {
  TrialResult result{ServiceLog(trial.targets)};
  std::vector<Instance> pool(trial.instances, Instance(profile, trial.gpus, result.log, 0, trial.limits));
  for (Instance& instance : pool) instance.SetClockMhz(trial.clock_mhz);
  const double prefill_per_s = PrefillTokensPerS(profile, trial.gpus, trial.clock_mhz);
  Random random(trial.seed);
  const auto length = [&](double mean) {
    const double factor =
        trial.length_sigma > 0
            ? std::exp(random.Normal(-trial.length_sigma * trial.length_sigma / 2, trial.length_sigma))
            : 1;
    return static_cast<std::uint32_t>(std::clamp(std::round(mean * factor), 1.0, 1e7));
  };
  double time_s = 0;
  for (int i = 0; i < trial.requests; ++i) {
    time_s += random.Exponential(1 / (trial.requests_per_s * trial.instances));
    for (Instance& instance : pool) instance.AdvanceTo(time_s);
    std::ranges::min_element(pool, std::less(), [&](const Instance& instance) {
      return instance.FreeAtS() + instance.BacklogTokens() / prefill_per_s +
             kRoutingCostPerSequenceS * static_cast<double>(instance.Running());
    })->Enqueue({time_s, length(trial.prompt_tokens), length(trial.output_tokens)});
  }
  for (Instance& instance : pool) {
    result.power_w += instance.Counters().energy_j / std::max(time_s, instance.FreeAtS()) / trial.instances;
    while (!instance.Idle()) instance.AdvanceTo(instance.FreeAtS() + 60);
  }
  return result;
}

}  // namespace gputriage::serving
