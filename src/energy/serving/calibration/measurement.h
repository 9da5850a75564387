#pragma once

#include <cstdint>
#include <vector>

#include "energy/serving/profile.h"

namespace gputriage::serving {

enum class Figure : std::uint8_t { kIterationTime, kTtft, kTpot, kTokenGap, kIterationEnergy, kPower };

inline bool IsTime(Figure figure) { return figure < Figure::kIterationEnergy; }

struct Reading {
  Figure figure = Figure::kIterationTime;
  double value = 0;     // above zero, in seconds, joules or watts
  double quantile = 0;  // of a latency
};

enum class Experiment : std::uint8_t {
  kIteration,  // one batch on one pipeline stage
  kPrefill,    // one prompt over and over, or idling when `batch` is empty
  kServing,
};

struct OfferedLoad {
  double requests_per_s = 0;
  double prompt_tokens = 0;
  double output_tokens = 0;
  std::uint32_t concurrency = 0;   // the most that the client kept in flight; 0 for no limit
  std::uint32_t token_budget = 0;  // of an iteration; 0 where it is not stated
  double idle_share = 0;           // of the time over which power was measured
};

// What was seen at one operating point.
struct Measurement {
  Experiment experiment = Experiment::kIteration;
  int tp = 0;  // both 0 until the file or the user states them
  int pp = 0;
  double clock_mhz = 0;
  Batch batch;
  OfferedLoad load;
  std::vector<Reading> readings;
};

}  // namespace gputriage::serving
