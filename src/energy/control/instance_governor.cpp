#include "energy/control/instance_governor.h"

#include <algorithm>
#include <cmath>

#include "energy/serving/instance.h"

namespace gputriage::control {
namespace {

constexpr double kBacklogSpreadS = 0.7;  // waiting prompts count as if they arrived over this time
constexpr double kRungsDownPerS = 10;
// Sequences stall while their gaps are longer than this share of the target.
constexpr double kStallShareOfTpot = 0.9;
constexpr double kLongestStallS = 2;
constexpr double kStallRepaidPerS = 0.3;
constexpr double kStallToHoldS = 0.15;
constexpr double kStallToHoldWhenCautiousS = 0.05;
constexpr double kHoldingShareOfTtft = 0.45;
// Degrees below slowdown. The cooling has had its turn at 5; then come the clocks, and last the load.
constexpr double kHoldClockC = 4;
constexpr double kLowerClockC = 3;
constexpr double kShedLoadC = 2;
constexpr double kLeastWeightShare = 0.05;
constexpr double kRestingWeightShare = 0.9;
constexpr double kParkedWeightShare = 0.01;

}  // namespace

void InstanceGovernor::Observe(const InstanceObservation& now, double step_s, Work& work) {
  // A counter that falls means that another engine has the id.
  if (has_observed_ && now.total.first_tokens >= last_.total.first_tokens && now.busy_s >= last_.busy_s) {
    const Activity activity = now.total.Since(last_.total);
    work.activity.Add(activity);
    const Rung& rung = ladder_->rungs[rung_];
    const double running = std::max(1.0, (now.running + last_.running) / 2);
    const double tokens_each = activity.output_tokens / running;
    if (now.busy_s > last_.busy_s) {
      work.busy_s += now.busy_s - last_.busy_s;
      work.modelled_busy_s +=
          activity.prompt_tokens * rung.prefill_s_per_token + tokens_each * rung.DecodeS(running, now.context_tokens);
    }
    const double behind_s = step_s - tokens_each * kStallShareOfTpot * settings_.targets.tpot_p99_s;
    // An engine that counts a request's tokens only at its end shows no gaps as they happen.
    stall_s_ =
        now.running > 1 && now.counts_tokens_as_they_come ? std::clamp(stall_s_ + behind_s, 0.0, kLongestStallS) : 0;
  }
  last_ = now;
  has_observed_ = true;
}

// The lowest clock at which the waiting prompts start in time and the gaps between tokens stay short.
std::size_t InstanceGovernor::RungForLatency(const FleetMood& mood, Standing standing,
                                             double prompt_tokens_per_s) const {
  if (mood.at_full_speed) return kTopRung;
  if (standing != Standing::kOpen && last_.running + last_.waiting == 0) return 0;
  prompt_tokens_per_s += last_.backlog_tokens / kBacklogSpreadS +
                         kStallRepaidPerS * stall_s_ / ladder_->rungs[kTopRung].prefill_s_per_token;
  const double least = standing == Standing::kOpen ? mood.least_share_of_knee * static_cast<double>(ladder_->knee) : 0;
  for (auto i = static_cast<std::size_t>(least); i < kTopRung; ++i) {
    const Rung& rung = ladder_->rungs[i];
    const double decode_share = 1 - mood.pace * prompt_tokens_per_s * rung.prefill_s_per_token;
    if (mood.pace * last_.backlog_tokens * rung.prefill_s_per_token <= mood.most_backlog_s &&
        mood.pace * rung.DecodeS(last_.running, last_.context_tokens) <= mood.most_gap_s * decode_share) {
      return i;
    }
  }
  return kTopRung;
}

void InstanceGovernor::LimitForHeat(const FleetMood& mood, double step_s) {
  const double room_c = settings_.slowdown_c - last_.temp_c - (mood.cooling_is_short ? 1 : 0);
  if (room_c < kHoldClockC) {
    // A hot GPU's clock never rises, and falls faster the hotter it is.
    const double fall = 2 * step_s * std::max(0.0, kLowerClockC - room_c);
    heat_limit_ = std::max(0.0, std::min(heat_limit_, static_cast<double>(rung_) + 0.99) - fall);
  } else {
    heat_limit_ = std::min(double{kTopRung}, heat_limit_ + step_s);
  }
}

// More sequences than this would break the gap target by their decoding alone, or fill the KV cache.
std::uint32_t InstanceGovernor::Concurrency() const {
  constexpr double kFullKvShare = 0.95;
  const Rung& rung = ladder_->rungs[static_cast<std::size_t>(heat_limit_)];
  const double running = std::max(1.0, last_.running);
  const double each_s = rung.decode_s_per_sequence + rung.decode_s_per_context_token * last_.context_tokens / running;
  const double by_gap = (settings_.targets.tpot_p99_s - rung.decode_s) / each_s;
  const double most = serving::EngineLimits().sequences;
  // Where no batch can meet the target, a queue would only add to the harm.
  const double by_latency = by_gap >= 1 && last_.running >= by_gap / 2 ? by_gap : most;
  return static_cast<std::uint32_t>(std::clamp(last_.kv_share > kFullKvShare ? running + 1 : by_latency, 1.0, most));
}

// Prompts that are prefilled back to back stall the sequences that decode beside them. Once those have fallen behind,
// and while first tokens have slack, the next prompt waits for them to catch up.
bool InstanceGovernor::HoldsPrompts(const FleetMood& mood, double step_s) const {
  const double slack_s = kHoldingShareOfTtft * settings_.targets.ttft_p99_s;
  return settings_.paces_prompts && mood.may_pace &&
         stall_s_ >= std::lerp(kStallToHoldS, kStallToHoldWhenCautiousS, mood.caution) && 2 * step_s <= slack_s &&
         mood.pace * last_.backlog_tokens * ladder_->rungs[rung_].prefill_s_per_token < slack_s;
}

InstanceCommand InstanceGovernor::Decide(const FleetMood& mood, Standing standing, double prompt_tokens_per_s,
                                         double step_s) {
  LimitForHeat(mood, step_s);
  // Up at once, and down by steps.
  const auto most_down = static_cast<std::size_t>(std::ceil(kRungsDownPerS * step_s - 1e-6));
  rung_ = std::min(std::max(RungForLatency(mood, standing, prompt_tokens_per_s), rung_ - std::min(rung_, most_down)),
                   static_cast<std::size_t>(std::min(heat_limit_, mood.highest_rung)));

  InstanceCommand command{ladder_->rungs[rung_].clock_mhz, Concurrency()};
  if (HoldsPrompts(mood, step_s))
    command.concurrency = std::min(command.concurrency, static_cast<std::uint32_t>(last_.running));
  if (standing != Standing::kOpen)
    command.weight_share = standing == Standing::kParked ? kParkedWeightShare : kRestingWeightShare;
  if (const double room_c = settings_.slowdown_c - last_.temp_c; room_c < kShedLoadC)
    command.weight_share = std::min(command.weight_share, std::max(kLeastWeightShare, room_c / kShedLoadC));
  return command;
}

}  // namespace gputriage::control
