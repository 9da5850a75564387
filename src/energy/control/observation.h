#pragma once

#include <array>
#include <cstdint>

namespace gputriage::control {

// Counters of one instance or of all, or their growth between two observations.
struct Activity {
  // What arrived, served or not. Its lengths are taken to be those of recent requests.
  double offered_prompt_tokens = 0;
  double offered_output_tokens = 0;
  // What was served.
  double first_tokens = 0;
  double prompt_tokens = 0;
  double output_tokens = 0;
  double finished = 0;
  double late_first_tokens = 0;
  double requests_with_gaps = 0;  // a request of one token has none, so it cannot be slow
  double slow_requests = 0;

  void Add(const Activity& other, double factor = 1) {
    offered_prompt_tokens += factor * other.offered_prompt_tokens;
    offered_output_tokens += factor * other.offered_output_tokens;
    first_tokens += factor * other.first_tokens;
    prompt_tokens += factor * other.prompt_tokens;
    output_tokens += factor * other.output_tokens;
    finished += factor * other.finished;
    late_first_tokens += factor * other.late_first_tokens;
    requests_with_gaps += factor * other.requests_with_gaps;
    slow_requests += factor * other.slow_requests;
  }
  Activity Since(const Activity& before) const {
    Activity growth = *this;
    growth.Add(before, -1);
    return growth;
  }
};

// What an EngineTracker makes of an engine's metrics, and what its GPUs' sensors show.
struct InstanceObservation {
  int id = 0;  // from 0 up; reused only after a restart of the counters
  int gpus = 0;
  double backlog_tokens = 0;  // of prompts that have no first token yet
  double waiting = 0;
  double running = 0;
  double context_tokens = 0;
  double kv_share = 0;
  double temp_c = 0;  // of its hottest GPU; NaN when unknown
  bool counts_tokens_as_they_come = true;
  Activity total;
  double busy_s = 0;  // in all
};

struct InstanceCommand {
  double clock_mhz = 0;
  std::uint32_t concurrency = 0;
  double weight_share = 1;  // for the router
};

}  // namespace gputriage::control
