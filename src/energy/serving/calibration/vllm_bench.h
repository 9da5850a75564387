#pragma once

#include <string_view>
#include <vector>

#include "energy/serving/calibration/measurement.h"
#include "io/input.h"

namespace gputriage::serving {

struct BenchResult {
  Measurement measurement;  // without power; the clock is 0 unless the metadata gives it
  double duration_s = 0;
};

// What vllm bench serve --save-result writes: one result, or with --append-result one a line.
bool IsBenchResult(std::string_view head, const io::ReadOptions& options);
std::vector<BenchResult> ReadBenchResults(io::Input& input);

}  // namespace gputriage::serving
