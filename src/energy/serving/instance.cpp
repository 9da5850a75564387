#include "energy/serving/instance.h"

#include <algorithm>

namespace gputriage::serving {

void ServiceLog::Add(const ServiceLog& other) {
  ttft.Add(other.ttft);
  tpot.Add(other.tpot);
  itl.Add(other.itl);
  ttft_sum_s += other.ttft_sum_s;
  completed += other.completed;
  inside_targets += other.inside_targets;
  rejected += other.rejected;
  largest = {std::max(largest.tokens, other.largest.tokens),
             std::max(largest.context_tokens, other.largest.context_tokens),
             std::max(largest.sequences, other.largest.sequences)};
}

bool ServiceLog::MeetsTargets() const {
  return rejected == 0 && 100 * ttft.AboveTarget() <= ttft.Count() && 100 * tpot.AboveTarget() <= tpot.Count();
}

Instance::Instance(const Profile& profile, int gpus, ServiceLog& log, double start_s, EngineLimits limits)
    : profile_(&profile),
      log_(&log),
      gpus_(gpus),
      limits_(limits),
      concurrency_(limits.sequences),
      kv_capacity_tokens_(profile.KvCapacityTokens(gpus)),
      clock_mhz_(profile.highest_mhz),
      now_s_(start_s),
      first_token_bucket_(kFirstTokenEdgesS, log.targets.ttft_p99_s),
      gap_bucket_(kGapEdgesS, log.targets.tpot_p99_s) {}

void Instance::Enqueue(const Request& request) {
  AdvanceTo(request.arrival_s);
  if (static_cast<double>(request.prompt_tokens) + request.output_tokens > kv_capacity_tokens_) {
    ++log_->rejected;
    return;
  }
  waiting_.push_back(request);
  backlog_tokens_ += request.prompt_tokens;
}

EngineMetrics Instance::Metrics(double time_s) const {
  EngineMetrics metrics = time_s < prefill_ends_s_ ? served_before_prefill_ : served_;
  const double begun = front_done_tokens_ > 0 ? 1 : 0;
  metrics.waiting = static_cast<double>(waiting_.size()) - begun;
  metrics.running = static_cast<double>(running_.size()) + begun + served_.finished - metrics.finished;
  metrics.kv_share = context_tokens_ / kv_capacity_tokens_;
  return metrics;
}

void Instance::AdvanceTo(double time_s) {
  while (now_s_ < time_s) {
    if (front_done_tokens_ > 0 || (!waiting_.empty() && CanAdmit(waiting_.front(), 0))) {
      Prefill();
    } else if (!running_.empty()) {
      Decode(time_s);
    } else {
      counters_.energy_j += (time_s - now_s_) * profile_->IdlePowerW(gpus_, clock_mhz_);
      now_s_ = time_s;
    }
  }
}

bool Instance::CanAdmit(const Request& request, std::size_t joining) const {
  return running_.size() + joining < concurrency_ &&
         reserved_tokens_ + request.prompt_tokens + request.output_tokens <= kv_capacity_tokens_;
}

// Until a request finishes or arrives, iterations differ only in their context, on which their cost depends linearly.
// So they are run as one, at their mean context.
void Instance::Decode(double until_s) {
  const auto sequences = static_cast<double>(running_.size());
  const auto to_finish = static_cast<double>(running_.top().last_iteration - iteration_);
  const double slowest_s = DecodeCost({sequences, context_tokens_ + sequences * (to_finish - 1), sequences}).time_s;
  const auto iterations = static_cast<std::uint64_t>(std::min(to_finish, (until_s - now_s_) / slowest_s + 1));
  const Batch mean{sequences, context_tokens_ + sequences * static_cast<double>(iterations - 1) / 2, sequences};
  Run(mean, DecodeCost(mean), iterations);
}

// Profile::Iteration, by a shorter way. This is the simulator's inner loop.
inline Cost Instance::DecodeCost(const Batch& batch) {
  if (batch.tokens != decode_tokens_ || clock_mhz_ != decode_mhz_) {
    decode_cost_ = profile_->Uncapped(gpus_, clock_mhz_, batch.tokens);
    decode_tokens_ = batch.tokens;
    decode_mhz_ = clock_mhz_;
  }
  const Cost cost = decode_cost_.Of(batch);
  return profile_->WithinPowerLimit(gpus_, cost) ? cost : profile_->Iteration(gpus_, clock_mhz_, batch);
}

void Instance::Prefill() {
  const auto sequences = static_cast<std::uint32_t>(running_.size());
  Batch batch{static_cast<double>(sequences), context_tokens_, static_cast<double>(sequences)};
  std::uint32_t budget = limits_.tokens_per_iteration - std::min(sequences, limits_.tokens_per_iteration - 1);
  std::size_t prompts_ended = 0;
  while (budget > 0 && prompts_ended < waiting_.size()) {
    const Request& request = waiting_[prompts_ended];
    if (front_done_tokens_ == 0) {
      if (!CanAdmit(request, prompts_ended)) break;
      reserved_tokens_ += request.prompt_tokens + request.output_tokens;
    }
    const std::uint32_t chunk = std::min(budget, request.prompt_tokens - front_done_tokens_);
    batch.tokens += chunk * (1 + (front_done_tokens_ + chunk / 2.0) / profile_->attention_tokens);
    budget -= chunk;
    backlog_tokens_ -= chunk;
    front_done_tokens_ += chunk;
    if (front_done_tokens_ < request.prompt_tokens) break;
    front_done_tokens_ = 0;
    ++prompts_ended;
  }
  served_before_prefill_ = served_;
  Run(batch, profile_->Iteration(gpus_, clock_mhz_, batch), 1);
  prefill_ends_s_ = now_s_;
  for (; prompts_ended > 0; --prompts_ended) {
    GiveFirstToken(waiting_.front());
    waiting_.pop_front();
  }
}

inline void Instance::Run(const Batch& batch, const Cost& cost, std::uint64_t iterations) {
  const auto count = static_cast<double>(iterations);
  now_s_ += count * cost.time_s;
  counters_.busy_s += count * cost.time_s;
  counters_.energy_j += count * cost.energy_j;
  served_.output_tokens += count * batch.sequences;
  context_tokens_ += count * batch.sequences;
  iteration_ += iterations;
  log_->itl.Add(cost.time_s, iterations * running_.size());
  Batch& largest = log_->largest;
  largest = {std::max(largest.tokens, batch.tokens), std::max(largest.context_tokens, batch.context_tokens),
             std::max(largest.sequences, batch.sequences)};
  for (; !running_.empty() && running_.top().last_iteration <= iteration_; running_.pop()) Finish(running_.top());
}

void Instance::GiveFirstToken(const Request& request) {
  const double ttft_s = now_s_ - request.arrival_s;
  const Sequence sequence{iteration_ + request.output_tokens - 1, now_s_, request.prompt_tokens + request.output_tokens,
                          request.output_tokens, ttft_s <= log_->targets.ttft_p99_s};
  log_->ttft.Add(ttft_s);
  log_->ttft_sum_s += ttft_s;
  ++served_.first_tokens.all;
  served_.first_tokens.missed += first_token_bucket_.MissOf(ttft_s);
  served_.prompt_tokens += request.prompt_tokens;
  ++served_.output_tokens;
  context_tokens_ += request.prompt_tokens + 1;
  if (request.output_tokens > 1) {
    running_.push(sequence);
  } else {
    Finish(sequence);
  }
}

void Instance::Finish(const Sequence& sequence) {
  const double tpot_s =
      sequence.output_tokens > 1 ? (now_s_ - sequence.first_token_s) / (sequence.output_tokens - 1) : 0;
  const bool fast_enough = tpot_s <= log_->targets.tpot_p99_s;
  if (sequence.output_tokens > 1) {
    log_->tpot.Add(tpot_s);
    ++served_.gaps.all;
    served_.gaps.missed += gap_bucket_.MissOf(tpot_s);
  }
  ++log_->completed;
  log_->inside_targets += fast_enough && sequence.first_token_in_time ? 1 : 0;
  ++served_.finished;
  context_tokens_ -= sequence.total_tokens;
  reserved_tokens_ -= sequence.total_tokens;
}

}  // namespace gputriage::serving
