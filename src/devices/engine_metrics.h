#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "energy/serving/engine_metrics.h"

namespace gputriage::devices {

using serving::EngineMetrics;

// Each name that ParseEngineMetrics reads is one of these prefixes and one of these names.
inline constexpr auto kEnginePrefixes = std::to_array<std::string_view>({"vllm:", "vllm_", "sglang:", "sglang_"});
inline constexpr auto kEngineMetricNames = std::to_array<std::string_view>(
    {"num_requests_waiting", "num_requests_running", "num_requests_total", "num_queue_reqs", "num_running_reqs",
     "kv_cache_usage_perc", "gpu_cache_usage_perc", "token_usage", "prompt_tokens_total", "generation_tokens_total",
     "request_success_total", "time_to_first_token_seconds_bucket", "inter_token_latency_seconds_bucket",
     "time_per_output_token_seconds_bucket", "request_time_per_output_token_seconds_bucket"});

// The labels that it reads.
inline constexpr std::array<const char*, 3> kEngineLabels = {"le", "dp_rank", "priority"};

// Nothing where a queue gauge is missing or a value is impossible. An engine that has served nothing yet may lack the
// counters, but one that has served must have the latency histograms too.
std::optional<EngineMetrics> ParseEngineMetrics(std::string_view text, double ttft_target_s, double tpot_target_s);

}  // namespace gputriage::devices
