#pragma once

#include <cmath>
#include <optional>

#include "energy/control/observation.h"
#include "energy/serving/engine_metrics.h"

namespace gputriage::control {

// Follows one engine, real or simulated, from scrape to scrape and across its restarts.
class EngineTracker {
 public:
  void Add(const serving::EngineMetrics& now, double time_s);
  // All but the id, the GPUs and their temperature. The counters start at zero and never fall. Arrivals, slow requests,
  // busy time, backlog and context are estimates: engines do not report them.
  const InstanceObservation& Load() const { return load_; }
  double MeanPromptTokens() const { return mean_prompt_tokens_; }
  // When it was last seen idle or moving. A hung engine goes on answering, with the same numbers and work in hand.
  double AliveAtS() const { return alive_at_s_; }

 private:
  void Count(const serving::EngineMetrics& now, const serving::EngineMetrics& before, double elapsed_s);
  void LearnLengths(const serving::EngineMetrics& now);
  double Prefilling(const serving::EngineMetrics& now, double elapsed_s);

  std::optional<serving::EngineMetrics> last_;
  double last_time_s_ = 0;
  double alive_at_s_ = -HUGE_VAL;
  serving::EngineMetrics recent_;  // the counters' growth, fading with the requests that follow
  InstanceObservation load_;
  double mean_prompt_tokens_ = 0;
  double mean_output_tokens_ = 0;
  double uncounted_departures_ = 0;
  double least_surplus_ = HUGE_VAL;
};

}  // namespace gputriage::control
