#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/time.h"

namespace gputriage::serving {

struct Request {
  double arrival_s = 0;
  std::uint32_t prompt_tokens = 1;  // both at least 1
  std::uint32_t output_tokens = 1;
};

struct RatePoint {
  double time_s = 0;
  double requests_per_s = 0;
};

// The traffic of a simulation. Times start at 0.
struct Workload {
  // In order of arrival. With `rates`, they only supply lengths.
  std::vector<Request> requests;
  // Poisson arrivals, at a rate that runs straight from each point to the next.
  std::vector<RatePoint> rates;
  // For a trace: that many copies, shifted by 0, 1, 2... s, of which a last part-copy is thinned. For rates: a factor.
  double scale = 1;
  std::optional<TimeNs> start;  // where the trace has dates
};

struct LatencyTargets {
  double ttft_p99_s = 2;
  double tpot_p99_s = 0.1;
};

}  // namespace gputriage::serving
