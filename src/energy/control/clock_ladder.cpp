#include "energy/control/clock_ladder.h"

#include <algorithm>
#include <cmath>

#include "energy/serving/pool_trial.h"

namespace gputriage::control {

ClockLadder MakeClockLadder(const serving::Profile& profile, int gpus) {
  constexpr int kSteps = 8;
  constexpr double kClockStepMhz = 15;  // NVIDIA's
  constexpr double kSequences = 64;
  constexpr double kContextTokens = 64000;
  const auto rung = [&](double clock_mhz) {
    const double lone_s = profile.Iteration(gpus, clock_mhz, {1, 0, 1}).time_s;
    const double many_s = profile.Iteration(gpus, clock_mhz, {kSequences, 0, kSequences}).time_s;
    const double long_s = profile.Iteration(gpus, clock_mhz, {kSequences, kContextTokens, kSequences}).time_s;
    return Rung{clock_mhz, 1 / PrefillTokensPerS(profile, gpus, clock_mhz), lone_s, (many_s - lone_s) / kSequences,
                (long_s - many_s) / kContextTokens};
  };
  ClockLadder ladder = {rung(profile.lowest_mhz)};
  const double range_mhz = profile.highest_mhz - std::clamp(profile.KneeMhz(), profile.lowest_mhz, profile.highest_mhz);
  for (int step = kSteps; step >= 0; --step) {
    ladder.push_back(rung(profile.highest_mhz - kClockStepMhz * std::floor(range_mhz * step / kSteps / kClockStepMhz)));
  }
  return ladder;
}

}  // namespace gputriage::control
