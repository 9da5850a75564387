#pragma once

#include <cstdint>

namespace gputriage::control {

// Counters of one instance or of all, or their growth between two observations.
struct Activity {
  double requests = 0;
  double prompt_tokens = 0;
  double output_tokens = 0;
  double finished = 0;
  double late_first_tokens = 0;
  double slow_requests = 0;

  void Add(const Activity& other) {
    requests += other.requests;
    prompt_tokens += other.prompt_tokens;
    output_tokens += other.output_tokens;
    finished += other.finished;
    late_first_tokens += other.late_first_tokens;
    slow_requests += other.slow_requests;
  }
  Activity Since(const Activity& before) const {
    return {
        requests - before.requests, prompt_tokens - before.prompt_tokens,         output_tokens - before.output_tokens,
        finished - before.finished, late_first_tokens - before.late_first_tokens, slow_requests - before.slow_requests};
  }
};

// What an engine's metrics and its GPUs' sensors show. It is late and noisy, and holds no request's output length.
struct InstanceObservation {
  int id = 0;  // from 0 up; reused only after a restart of the counters
  int gpus = 0;
  double backlog_tokens = 0;  // prompts that wait
  double waiting = 0;
  double running = 0;
  double context_tokens = 0;
  double kv_share = 0;
  double temp_c = 0;  // of its hottest GPU; NaN when unknown
  Activity total;
  double busy_s = 0;  // in all
};

struct InstanceCommand {
  double clock_mhz = 0;
  std::uint32_t concurrency = 0;
  double routing_penalty_s = 0;  // for a router that sees the backlogs: the instance counts as this much busier
  double weight_share = 1;       // for a router that takes weights
};

}  // namespace gputriage::control
