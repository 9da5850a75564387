#pragma once

#include <array>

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

inline constexpr std::size_t kTopRung = 14;

// From the lowest clock to the highest.
struct ClockLadder {
  std::array<Rung, kTopRung + 1> rungs;
  std::size_t knee = 0;  // up to here, a token costs no more energy
};

ClockLadder MakeClockLadder(const serving::Profile& profile, int gpus);

}  // namespace gputriage::control
