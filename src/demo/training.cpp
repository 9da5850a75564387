#include "demo/training.h"

#include <algorithm>
#include <stdexcept>

#include "base/random.h"

namespace gputriage::demo {
namespace {

constexpr int kSteps = 4;
constexpr int kLayers = 4;
constexpr double kLoadS = 0.003;
constexpr double kForwardS = 0.030;  // a layer, at full clock
constexpr double kBackwardS = 0.060;
constexpr double kOptimizerS = 0.008;
constexpr double kAllReduceS = 0.012;
constexpr TimeNs kLaunchEveryNs = 80'000;
constexpr TimeNs kHandOverNs = 8000;  // from host to GPU, kernel to kernel, or GPU to host

struct Worker {
  TracedRank trace;
  double time_factor = 1;
  TimeNs host_free = 0;
  TimeNs compute_free = 0;

  TracedKernel& Launch(std::string_view name, TimeNs ready) {
    host_free += kLaunchEveryNs;
    return trace.steps.back().kernels.emplace_back(
        TracedKernel{.name = name, .launch = host_free, .start = std::max(host_free, ready) + kHandOverNs});
  }
};

std::vector<Worker> MakeWorkers(const std::vector<NodeLog>& logs, const Job& job, TimeNs time) {
  std::vector<Worker> workers;
  for (const NodeLog& log : logs) {
    if (std::ranges::count(job.hosts, log.node->host) == 0) continue;
    const auto round = std::ranges::lower_bound(log.rounds, time, {}, &Round::time);
    if (round == log.rounds.end()) throw std::logic_error("a job is profiled after its telemetry ends");
    for (int gpu = 0; gpu < job.gpus_per_node; ++gpu) {
      workers.push_back({.trace = {.host = log.node->host, .gpu = gpu},
                         .time_factor = static_cast<double>(kMaxSmClockMhz) / round->gpus.at(gpu).sm_clock_mhz,
                         .host_free = time});
    }
  }
  return workers;
}

class Training {
 public:
  Training(std::vector<Worker> workers, std::uint64_t seed) : workers_(std::move(workers)), random_(seed) {}

  // Each layer's gradients are reduced while the next layer's are computed.
  void Step() {
    for (Worker& worker : workers_) {
      worker.trace.steps.push_back({.start = worker.host_free});
      worker.host_free += FromSeconds(kLoadS * random_.Normal(1, 0.05));
    }
    for (int layer = 0; layer < kLayers; ++layer) Compute("sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n", kForwardS);
    for (int layer = 0; layer < kLayers; ++layer) {
      Compute("sm90_xmma_gemm_bf16bf16_bf16f32_f32_nt_n", kBackwardS);
      AllReduce();
    }
    for (Worker& worker : workers_) worker.compute_free = network_free_;
    Compute("multi_tensor_apply_kernel", kOptimizerS);
    for (Worker& worker : workers_) {
      TracedStep& step = worker.trace.steps.back();
      step.synchronize = worker.host_free + kLaunchEveryNs;
      step.end = worker.compute_free + kHandOverNs;
      worker.host_free = step.end + kLaunchEveryNs;
    }
  }

  std::vector<TracedRank> Traces() const {
    std::vector<TracedRank> traces;
    traces.reserve(workers_.size());
    for (const Worker& worker : workers_) traces.push_back(worker.trace);
    return traces;
  }

 private:
  void Compute(std::string_view name, double full_clock_s) {
    for (Worker& worker : workers_) {
      TracedKernel& kernel = worker.Launch(name, worker.compute_free);
      kernel.end = kernel.start + FromSeconds(full_clock_s * worker.time_factor * random_.Normal(1, 0.004));
      worker.compute_free = kernel.end;
    }
  }

  void AllReduce() {
    TimeNs last_start = 0;
    for (Worker& worker : workers_) {
      TracedKernel& kernel =
          worker.Launch("ncclDevKernel_AllReduce_Sum_bf16_RING_LL", std::max(worker.compute_free, network_free_));
      kernel.is_all_reduce = true;
      last_start = std::max(last_start, kernel.start);
    }
    network_free_ = last_start + FromSeconds(kAllReduceS * random_.Normal(1, 0.02));
    for (Worker& worker : workers_) worker.trace.steps.back().kernels.back().end = network_free_;
  }

  std::vector<Worker> workers_;
  Random random_;
  TimeNs network_free_ = 0;
};

}  // namespace

std::vector<TracedRank> SimulateTraining(const Scenario& scenario, const std::vector<NodeLog>& logs, const Job& job,
                                         double time_s) {
  Training training(MakeWorkers(logs, job, scenario.TimeAt(time_s)), Random(scenario.seed).Next() + job.id);
  for (int step = 0; step < kSteps; ++step) training.Step();
  return training.Traces();
}

}  // namespace gputriage::demo
