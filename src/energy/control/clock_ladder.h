#pragma once

#include <vector>

#include "energy/serving/profile.h"

namespace gputriage::control {

// What the model expects of one clock.
struct Rung {
  double clock_mhz = 0;
  double prefill_s_per_token = 0;
  double decode_s = 0;  // of an iteration, before its sequences and context
  double decode_s_per_sequence = 0;
  double decode_s_per_context_token = 0;

  double DecodeS(double sequences, double context_tokens) const {
    return decode_s + decode_s_per_sequence * sequences + decode_s_per_context_token * context_tokens;
  }
};

// Rung 0 is the lowest clock, for an idle or overheated instance. The others run from the knee to the highest.
using ClockLadder = std::vector<Rung>;
inline constexpr std::size_t kKneeRung = 1;

ClockLadder MakeClockLadder(const serving::Profile& profile, int gpus);

}  // namespace gputriage::control
