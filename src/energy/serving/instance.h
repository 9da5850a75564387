#pragma once

#include <cstdint>
#include <deque>
#include <queue>
#include <utility>
#include <vector>

#include "energy/serving/engine_metrics.h"
#include "energy/serving/latency_histogram.h"
#include "energy/serving/profile.h"
#include "energy/serving/workload.h"

namespace gputriage::serving {

struct EngineLimits {
  std::uint32_t tokens_per_iteration = 2048;
  std::uint32_t sequences = 256;
};

// What became of the requests of any number of instances.
struct ServiceLog {
  explicit ServiceLog(const LatencyTargets& latency_targets)
      : targets(latency_targets), ttft(targets.ttft_p99_s), tpot(targets.tpot_p99_s) {}

  LatencyTargets targets;
  LatencyHistogram ttft;  // to the first token
  LatencyHistogram tpot;  // a request's mean gap between tokens
  LatencyHistogram itl;   // every gap
  double ttft_sum_s = 0;
  std::uint64_t completed = 0;
  std::uint64_t inside_targets = 0;
  std::uint64_t rejected = 0;  // too long for the KV cache
  Batch largest;

  void Add(const ServiceLog& other);
  bool MeetsTargets() const;
};

// Totals since the instance was made.
struct InstanceCounters {
  double busy_s = 0;
  double energy_j = 0;
};

// One copy of the model on some GPUs, with continuous batching, chunked prefill and a limited KV cache, which is
// reserved for a request's whole length when it is admitted.
class Instance {
 public:
  Instance(const Profile& profile, int gpus, ServiceLog& log, double start_s = 0, EngineLimits limits = {});

  // Runs every iteration that starts before `time_s`.
  void AdvanceTo(double time_s);
  // In order of arrival.
  void Enqueue(const Request& request);

  void SetClockMhz(double clock_mhz) { clock_mhz_ = clock_mhz; }
  void SetConcurrency(std::uint32_t sequences) { concurrency_ = std::clamp(sequences, 1U, limits_.sequences); }

  int Gpus() const { return gpus_; }
  double ClockMhz() const { return clock_mhz_; }
  double FreeAtS() const { return now_s_; }  // when the iteration in progress ends
  bool Idle() const { return waiting_.empty() && running_.empty(); }
  std::size_t Running() const { return running_.size(); }
  std::size_t Waiting() const { return waiting_.size(); }
  double BacklogTokens() const { return backlog_tokens_; }
  double ContextTokens() const { return context_tokens_; }
  double KvCapacityTokens() const { return kv_capacity_tokens_; }
  const InstanceCounters& Counters() const { return counters_; }
  // What vLLM would show at `time_s`, to which the instance has been advanced.
  EngineMetrics Metrics(double time_s) const;

 private:
  struct Sequence {
    std::uint64_t last_iteration = 0;
    double first_token_s = 0;
    std::uint32_t total_tokens = 0;
    std::uint32_t output_tokens = 0;
    bool first_token_in_time = false;

    bool operator>(const Sequence& other) const { return last_iteration > other.last_iteration; }
  };

  bool CanAdmit(const Request& request, std::size_t joining) const;
  void Decode(double until_s);
  void Prefill();
  Cost DecodeCost(const Batch& batch);
  void Run(const Batch& batch, const Cost& cost, std::uint64_t iterations);
  void GiveFirstToken(const Request& request);
  void Finish(const Sequence& sequence);

  const Profile* profile_;
  ServiceLog* log_;
  int gpus_;
  EngineLimits limits_;
  std::uint32_t concurrency_;
  double kv_capacity_tokens_;
  double clock_mhz_;
  double now_s_;
  std::uint64_t iteration_ = 0;
  std::deque<Request> waiting_;
  std::uint32_t front_done_tokens_ = 0;  // of the first waiting prompt
  std::priority_queue<Sequence, std::vector<Sequence>, std::greater<>> running_;
  double backlog_tokens_ = 0;
  double context_tokens_ = 0;
  double reserved_tokens_ = 0;
  InstanceCounters counters_;
  TargetBucket first_token_bucket_;
  TargetBucket gap_bucket_;
  EngineMetrics served_{.gaps_are_per_request = true};
  // An iteration is run whole when it starts, but what it serves must not show before it ends.
  EngineMetrics served_before_prefill_;
  double prefill_ends_s_ = 0;
  // The last decoding iteration's, which the next one mostly shares.
  UncappedCost decode_cost_;
  double decode_tokens_ = 0;
  double decode_mhz_ = 0;
};

}  // namespace gputriage::serving
