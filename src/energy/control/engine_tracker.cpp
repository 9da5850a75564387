#include "energy/control/engine_tracker.h"

#include <algorithm>

namespace gputriage::control {
namespace {

using serving::EngineMetrics;

constexpr double kRequestsRemembered = 100;
constexpr double kUnknownPromptTokens = 2048;
constexpr double kUnreadShare = 0.33;  // of a prompt that is being read
constexpr double kMostUncounted = 4;
constexpr double kSurplusForgottenPerS = 0.05;

}  // namespace

void EngineTracker::Count(const EngineMetrics& now, const EngineMetrics& before, double elapsed_s) {
  const double kept = 1 / (1 + std::max(0.0, now.first_tokens.all - before.first_tokens.all) / kRequestsRemembered);
  const auto grow = [kept](double& recent, double later, double earlier) {
    const double growth = std::max(0.0, later - earlier);
    recent = kept * recent + growth;
    return growth;
  };
  Activity& total = load_.total;
  total.first_tokens += grow(recent_.first_tokens.all, now.first_tokens.all, before.first_tokens.all);
  total.late_first_tokens += grow(recent_.first_tokens.missed, now.first_tokens.missed, before.first_tokens.missed);
  total.prompt_tokens += grow(recent_.prompt_tokens, now.prompt_tokens, before.prompt_tokens);
  total.output_tokens += grow(recent_.output_tokens, now.output_tokens, before.output_tokens);
  const double finished = grow(recent_.finished, now.finished, before.finished);
  const double slow_gaps = grow(recent_.gaps.missed, now.gaps.missed, before.gaps.missed);
  const double gaps = grow(recent_.gaps.all, now.gaps.all, before.gaps.all);
  total.finished += finished;
  total.requests_with_gaps += now.gaps_are_per_request ? gaps : finished;
  total.slow_requests +=
      now.gaps_are_per_request ? slow_gaps : finished * recent_.gaps.missed / std::max(1.0, recent_.gaps.all);
  load_.busy_s += elapsed_s * ((before.running > 0 ? 0.5 : 0) + (now.running > 0 ? 0.5 : 0));

  // A request may leave the gauges a scrape before its counter grows, and a cancelled one may never be counted.
  const double arrived = finished + now.waiting + now.running - before.waiting - before.running - uncounted_departures_;
  uncounted_departures_ = std::clamp(-arrived, 0.0, kMostUncounted);
  total.offered_prompt_tokens += std::max(0.0, arrived) * mean_prompt_tokens_;
  total.offered_output_tokens += std::max(0.0, arrived) * mean_output_tokens_;
}

// Until requests have been seen, the lengths are those of the engine's whole life.
void EngineTracker::LearnLengths(const EngineMetrics& now) {
  const EngineMetrics& seen = recent_.first_tokens.all >= 1 && recent_.prompt_tokens > 0 ? recent_ : now;
  const double requests = seen.first_tokens.all;
  mean_prompt_tokens_ = seen.prompt_tokens > 0 && requests >= 1 ? seen.prompt_tokens / requests : kUnknownPromptTokens;
  mean_output_tokens_ = seen.output_tokens / std::max(1.0, requests);
}

// The running requests that have no first token yet. Cancelled requests shift the sum, so it counts from its recent
// low.
double EngineTracker::Prefilling(const EngineMetrics& now, double elapsed_s) {
  const double surplus = now.running + load_.total.finished - load_.total.first_tokens;
  least_surplus_ = std::min(surplus, least_surplus_ + kSurplusForgottenPerS * elapsed_s);
  return std::min(now.running, surplus - least_surplus_);
}

void EngineTracker::Add(const EngineMetrics& now, double time_s) {
  const double elapsed_s = time_s - last_time_s_;
  last_time_s_ = time_s;
  if (now.running + now.waiting == 0 && now == last_) {
    alive_at_s_ = time_s;
    return;
  }
  if (last_) {
    const bool restarted = now.first_tokens.all < last_->first_tokens.all || now.output_tokens < last_->output_tokens ||
                           now.prompt_tokens < last_->prompt_tokens;
    Count(now, restarted ? EngineMetrics() : *last_, elapsed_s);
  }
  if (now != last_) alive_at_s_ = time_s;
  last_ = now;
  LearnLengths(now);
  load_.waiting = now.waiting;
  load_.running = now.running;
  load_.counts_tokens_as_they_come = !now.counts_tokens_at_end;
  load_.kv_share = now.kv_share;
  load_.backlog_tokens = (now.waiting + kUnreadShare * Prefilling(now, elapsed_s)) * mean_prompt_tokens_;
  load_.context_tokens = now.running * (mean_prompt_tokens_ + mean_output_tokens_ / 2);
}

}  // namespace gputriage::control
