#pragma once

#include <cmath>
#include <optional>

#include "devices/engine_metrics.h"
#include "energy/control/observation.h"

namespace gputriage::live {

// Follows one engine from scrape to scrape, and across its restarts.
class EngineTracker {
 public:
  void Add(const devices::EngineMetrics& now, double time_s);
  // All but the id, the GPUs and their temperature. The counters start at zero and never fall. Slow requests, busy
  // time, backlog and context are estimates: engines do not report them.
  const control::InstanceObservation& Load() const { return load_; }
  double MeanPromptTokens() const { return mean_prompt_tokens_; }
  // When it was last seen idle or moving. A hung engine goes on answering, with the same numbers and work in hand.
  double AliveAtS() const { return alive_at_s_; }

 private:
  void Count(const devices::EngineMetrics& now, const devices::EngineMetrics& before, double elapsed_s);

  std::optional<devices::EngineMetrics> last_;
  double last_time_s_ = 0;
  double alive_at_s_ = -HUGE_VAL;
  devices::EngineMetrics recent_;  // the counters' growth, fading with the requests that follow
  control::InstanceObservation load_;
  double mean_prompt_tokens_ = 0;
};

}  // namespace gputriage::live
