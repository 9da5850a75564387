#include "energy/control/instance_governor.h"

#include <algorithm>
#include <cmath>

#include "energy/serving/instance.h"

namespace gputriage::control {
namespace {

// The predictions are of the typical request and the targets are for the 99th percentile, hence shares well below 1.
constexpr double kBacklogShareOfTtft = 0.2;
constexpr double kGapShareOfTpot = 0.75;
constexpr double kPacingShareOfTtft = 0.4;
constexpr double kBacklogSpreadS = 1;  // waiting prompts count as if they arrived over this time
constexpr double kIdleAfterS = 1;
constexpr double kRungsDownPerS = 5;
constexpr double kPaceMemoryS = 60;
// Degrees below slowdown. The cooling has had its turn at 5; then come the clocks, and last the load.
constexpr double kHoldClockC = 4;
constexpr double kLowerClockC = 3;
constexpr double kShedLoadC = 2;
constexpr double kLeastWeightShare = 0.05;
// A milder preference, between instances whose backlogs are nearly equal.
constexpr double kAvoidC = 8;
constexpr double kAvoidShareOfTtft = 0.1;

}  // namespace

Activity InstanceGovernor::Observe(const InstanceObservation& now, double step_s) {
  Activity activity;
  // A counter that falls means that the engine restarted.
  if (last_ && now.total.requests >= last_->total.requests && now.total.output_tokens >= last_->total.output_tokens) {
    activity = now.total.Since(last_->total);
    LearnPace(now, activity, step_s);
  }
  idle_s_ = now.running > 0 || now.backlog_tokens > 0 || activity.requests > 0 ? 0 : idle_s_ + step_s;
  last_ = now;
  return activity;
}

// How much slower than its model the instance really is.
void InstanceGovernor::LearnPace(const InstanceObservation& now, const Activity& activity, double step_s) {
  if (now.busy_s <= last_->busy_s) return;
  const Rung& rung = (*ladder_)[rung_];
  const double running = std::max(1.0, (now.running + last_->running) / 2);
  const double predicted_s = activity.prompt_tokens * rung.prefill_s_per_token +
                             activity.output_tokens / running * rung.DecodeS(running, now.context_tokens);
  const double kept = std::max(0.0, 1 - step_s / kPaceMemoryS);
  measured_busy_s_ = kept * measured_busy_s_ + (now.busy_s - last_->busy_s);
  predicted_busy_s_ = kept * predicted_busy_s_ + predicted_s;
}

// The lowest clock at which the waiting prompts start in time and the gaps between tokens stay short.
std::size_t InstanceGovernor::RungForLatency(const FleetMood& mood) const {
  const double pace = std::clamp(measured_busy_s_ / predicted_busy_s_, 0.5, 2.0);
  const double most_backlog_s = mood.boldness * kBacklogShareOfTtft * settings_.targets.ttft_p99_s;
  const double most_gap_s = mood.boldness * kGapShareOfTpot * settings_.targets.tpot_p99_s;
  const double prompt_tokens_per_s =
      mood.prompt_tokens_per_s_per_gpu * last_->gpus + last_->backlog_tokens / kBacklogSpreadS;
  for (std::size_t i = kKneeRung; i < ladder_->size(); ++i) {
    const Rung& rung = (*ladder_)[i];
    const double decode_share = 1 - pace * prompt_tokens_per_s * rung.prefill_s_per_token;
    if (pace * last_->backlog_tokens * rung.prefill_s_per_token <= most_backlog_s &&
        pace * rung.DecodeS(last_->running, last_->context_tokens) <= most_gap_s * decode_share) {
      return i;
    }
  }
  return ladder_->size() - 1;
}

void InstanceGovernor::LimitForHeat(const FleetMood& mood, double step_s) {
  const double room_c = settings_.slowdown_c - last_->temp_c - (mood.cooling_is_short ? 1 : 0);
  if (room_c < kHoldClockC) {
    // A hot GPU's clock never rises, and falls faster the hotter it is.
    heat_limit_ = std::max(
        0.0, std::min(heat_limit_, static_cast<double>(rung_) + 0.99) - step_s * std::max(0.0, kLowerClockC - room_c));
  } else {
    heat_limit_ = std::min(static_cast<double>(ladder_->size() - 1), heat_limit_ + step_s / 2);
  }
}

// More sequences than this would break the gap target by their decoding alone, or fill the KV cache.
std::uint32_t InstanceGovernor::Concurrency() const {
  constexpr double kFullKvShare = 0.95;
  const Rung& rung = (*ladder_)[static_cast<std::size_t>(heat_limit_)];
  const double running = std::max(1.0, last_->running);
  const double each_s = rung.decode_s_per_sequence + rung.decode_s_per_context_token * last_->context_tokens / running;
  const double by_gap = (settings_.targets.tpot_p99_s - rung.decode_s) / each_s;
  const double most = serving::EngineLimits().sequences;
  // Where no batch can meet the target, a queue would only add to the harm.
  const double by_latency = by_gap >= 1 && last_->running >= by_gap / 2 ? by_gap : most;
  return static_cast<std::uint32_t>(std::clamp(last_->kv_share > kFullKvShare ? running + 1 : by_latency, 1.0, most));
}

// Prompts that are prefilled back to back stall the sequences that decode beside them. While first tokens have slack,
// the waiting prompts are let in a few at a time, spread over that slack.
std::uint32_t InstanceGovernor::Pace(const FleetMood& mood, double step_s) const {
  const double slack_s = mood.first_token_slack * kPacingShareOfTtft * settings_.targets.ttft_p99_s;
  if (!settings_.paces_prompts || 2 * step_s > slack_s ||
      last_->backlog_tokens * (*ladder_)[rung_].prefill_s_per_token >= slack_s)
    return serving::EngineLimits().sequences;
  return static_cast<std::uint32_t>(last_->running + std::max(1.0, std::ceil(last_->waiting * step_s / slack_s)));
}

InstanceCommand InstanceGovernor::Decide(const FleetMood& mood, double step_s) {
  std::size_t wanted = RungForLatency(mood);
  if (idle_s_ >= kIdleAfterS && wanted == kKneeRung) wanted = 0;
  LimitForHeat(mood, step_s);
  // Up at once, and down by steps.
  const auto most_down = static_cast<std::size_t>(std::ceil(kRungsDownPerS * step_s - 1e-6));
  rung_ = std::min(std::max(wanted, rung_ - std::min(rung_, most_down)), static_cast<std::size_t>(heat_limit_));

  InstanceCommand command{(*ladder_)[rung_].clock_mhz, std::min(Concurrency(), Pace(mood, step_s))};
  const double too_warm = (last_->temp_c - (settings_.slowdown_c - kAvoidC)) / kAvoidC;
  if (settings_.routes_by_heat && too_warm > 0)
    command.routing_penalty_s = too_warm * too_warm * kAvoidShareOfTtft * settings_.targets.ttft_p99_s;
  if (const double room_c = settings_.slowdown_c - last_->temp_c; room_c < kShedLoadC)
    command.weight_share = std::max(kLeastWeightShare, room_c / kShedLoadC);
  return command;
}

}  // namespace gputriage::control
