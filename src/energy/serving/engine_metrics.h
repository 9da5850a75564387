#pragma once

#include <array>
#include <span>

namespace gputriage::serving {

// Of a latency histogram.
struct MissCount {
  double all = 0;
  double missed = 0;  // an estimate, unless the target lies on a bucket's edge

  bool operator==(const MissCount&) const = default;
};

// All that a controller learns of an engine, real or simulated. The counters start again with the engine.
struct EngineMetrics {
  double waiting = 0;
  double running = 0;        // with those whose prompts are being read
  double kv_share = 0;       // of the fullest engine
  double prompt_tokens = 0;  // counted with the first token
  double output_tokens = 0;
  double finished = 0;
  MissCount first_tokens;
  MissCount gaps;
  bool gaps_are_per_request = false;  // otherwise each token has one
  bool counts_tokens_at_end = false;  // of each request, as SGLang does

  bool operator==(const EngineMetrics&) const = default;
};

// The bucket of a histogram in which a target lies.
struct TargetBucket {
  // The upper edges rise, and the last may be infinite.
  TargetBucket(std::span<const double> edges_s, double target_s);

  // What a latency adds to MissCount::missed.
  double MissOf(double latency_s) const { return latency_s > upper_s ? 1 : latency_s > lower_s ? missed_share : 0; }

  double lower_s = 0;
  double upper_s = 0;
  double missed_share = 1;  // of the bucket's latencies
};

// vLLM's, from 10 ms up.
inline constexpr auto kFirstTokenEdgesS = std::to_array<double>(
    {0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 20, 40, 80, 160, 640});
inline constexpr auto kGapEdgesS = std::to_array<double>(
    {0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 20, 40, 80});

}  // namespace gputriage::serving
