#pragma once

#include <optional>

#include "energy/control/clock_ladder.h"
#include "energy/control/observation.h"
#include "energy/serving/workload.h"

namespace gputriage::control {

// What an instance's governor needs to know of the others.
struct FleetMood {
  double prompt_tokens_per_s_per_gpu = 0;  // of the last moments
  double boldness = 1;                     // the share of the usual latency slack that may be spent
  double first_token_slack = 1;            // the same for the time to the first token alone
  bool cooling_is_short = false;
};

struct GovernorSettings {
  serving::LatencyTargets targets;
  double slowdown_c = 0;
  bool routes_by_heat = false;
  bool paces_prompts = true;
};

// Sets one instance's clock and concurrency from its queue and temperature.
class InstanceGovernor {
 public:
  InstanceGovernor(const ClockLadder& ladder, const GovernorSettings& settings)
      : ladder_(&ladder), settings_(settings), rung_(ladder.size() - 1), heat_limit_(static_cast<double>(rung_)) {}

  // Returns what happened since the last observation.
  Activity Observe(const InstanceObservation& now, double step_s);
  InstanceCommand Decide(const FleetMood& mood, double step_s);

 private:
  void LearnPace(const InstanceObservation& now, const Activity& activity, double step_s);
  std::size_t RungForLatency(const FleetMood& mood) const;
  void LimitForHeat(const FleetMood& mood, double step_s);
  std::uint32_t Concurrency() const;
  std::uint32_t Pace(const FleetMood& mood, double step_s) const;

  const ClockLadder* ladder_;
  GovernorSettings settings_;
  std::optional<InstanceObservation> last_;
  std::size_t rung_;
  double heat_limit_;  // the highest rung allowed; it moves by fractions
  double idle_s_ = 0;
  double measured_busy_s_ = 1;
  double predicted_busy_s_ = 1;
};

}  // namespace gputriage::control
