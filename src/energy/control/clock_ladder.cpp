#include "energy/control/clock_ladder.h"

#include <cmath>

#include "energy/serving/pool_trial.h"

namespace gputriage::control {

ClockLadder MakeClockLadder(const serving::Profile& profile, int gpus) {
  constexpr double kClockStepMhz = 15;  // NVIDIA's
  constexpr double kSequences = 64;
  constexpr double kContextTokens = 64000;
  ClockLadder ladder;
  for (std::size_t rung = 0; rung <= kTopRung; ++rung) {
    const double drop_mhz =
        (profile.highest_mhz - profile.lowest_mhz) * static_cast<double>(kTopRung - rung) / kTopRung;
    const double clock_mhz =
        rung == 0 ? profile.lowest_mhz : profile.highest_mhz - kClockStepMhz * std::floor(drop_mhz / kClockStepMhz);
    const double lone_s = profile.Iteration(gpus, clock_mhz, {1, 0, 1}).time_s;
    const double many_s = profile.Iteration(gpus, clock_mhz, {kSequences, 0, kSequences}).time_s;
    const double long_s = profile.Iteration(gpus, clock_mhz, {kSequences, kContextTokens, kSequences}).time_s;
    ladder.rungs[rung] = {clock_mhz, 1 / PrefillTokensPerS(profile, gpus, clock_mhz), lone_s,
                          (many_s - lone_s) / kSequences, (long_s - many_s) / kContextTokens};
    if (clock_mhz <= profile.KneeMhz()) ladder.knee = rung;
  }
  return ladder;
}

}  // namespace gputriage::control
