#include "support/gpu_job_simulation.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "base/random.h"

namespace gputriage::test::gpu_job {
namespace {

constexpr int kLayers = 6;  // on each stage
constexpr int kPipelineMicrobatches = 4;
constexpr int kComputeStream = 7;
constexpr int kGradientStream = 20;
constexpr int kNormStream = 24;
constexpr int kFirstPeerStream = 28;  // PyTorch gives each pair of peers a stream
constexpr std::int64_t kBucketElements = 100'000'000;
constexpr std::int64_t kActivationElements = 16'777'216;
constexpr double kTransferLatencyUs = 25;
constexpr double kElementsPerUs = 25'000;
constexpr double kLoaderUs = 4000;
constexpr std::int64_t kLaunchToStartNs = 9000;
constexpr std::int64_t kBetweenKernelsNs = 1500;
constexpr std::int64_t kWakeUpNs = 8000;

std::int64_t Ns(double us) { return std::llround(us * 1000); }

Group MakeGroup(int id, std::string description, int first, int stride, int size) {
  Group group{.name = std::to_string(id), .description = std::move(description)};
  for (int i = 0; i < size; ++i) group.ranks.push_back(first + i * stride);
  return group;
}

// The group, the sender and receiver (or -1), and how many such transfers came before.
using TransferKey = std::tuple<std::string, int, int, int>;

struct Transfer {
  std::size_t arrived = 0;
  std::int64_t last_arrival_ns = 0;
  std::int64_t duration_ns = 0;
};

// A kernel that has been launched and has not ended.
struct Queued {
  std::size_t kernel = 0;
  std::vector<std::size_t> after;
  std::int64_t work_ns = 0;
  TransferKey transfer;
};

class Rank {
 public:
  Rank(const GpuJob& job, int rank, std::uint64_t seed)
      : job_(job), rank_(rank), stage_(rank / job.data_parallel), random_(seed) {
    const int dp_rank = rank % job.data_parallel;
    data_group_ = MakeGroup(1 + stage_, "DATA_PARALLEL_GROUP_WITH_CP", rank - dp_rank, 1, job.data_parallel);
    pipeline_group_ =
        MakeGroup(1 + job.stages + dp_rank, "PIPELINE_MODEL_PARALLEL_GROUP", dp_rank, job.data_parallel, job.stages);
    history_.groups = {MakeGroup(0, "default_pg", 0, 1, job.data_parallel * job.stages), data_group_, pipeline_group_};
    host_ns_ = Ns(random_.Uniform(0, 2000));
    chip_factor_ = random_.Normal(1, 0.003);
  }

  // The host queues a whole step, on the GPipe schedule, without waiting for the GPU.
  void LaunchStep(int step) {
    fault_shows_ = (step + 1) % job_.fault_every == 0;
    HostStep host{.start_ns = host_ns_};
    host_ns_ += Ns(kLoaderUs * Factor(JobFault::kSlowLoader) * random_.Normal(1, 0.05));
    host.loaded_ns = host_ns_;
    const int microbatches = job_.stages > 1 ? kPipelineMicrobatches : 1;
    const double size = job_.stages > 1 ? 0.5 : 1;
    for (int i = 0; i < microbatches; ++i) Forward(size);
    for (int i = 0; i < microbatches; ++i) Backward(size, job_.overlap && i == microbatches - 1);
    for (int layer = 0; layer < kLayers && !job_.overlap; ++layer) ReduceBucket();
    WaitFor(kGradientStream);
    if (job_.stages > 1) Communicate({"allreduce", pipeline_group_, 1}, kNormStream, true);
    Compute("void at::native::multi_tensor_apply_kernel<FusedAdamMathFunctor<float, 4> >()", 3000);
    host.synchronize_ns = host_ns_ + Ns(20);
    history_.steps.push_back(host);
  }

  // Runs what can run, and says whether anything did.
  bool Advance(std::map<TransferKey, Transfer>& transfers) {
    bool advanced = false;
    for (const Queued& queued : queue_) {
      Kernel& kernel = history_.kernels[queued.kernel];
      if (kernel.start_ns == 0 && Start(queued, transfers)) advanced = true;
      if (kernel.start_ns == 0) continue;
      if (!kernel.communication) {
        kernel.end_ns = kernel.start_ns + queued.work_ns;
      } else if (const Transfer& transfer = transfers.at(queued.transfer);
                 transfer.arrived == (kernel.communication->peer ? 2 : kernel.communication->group.ranks.size())) {
        kernel.end_ns = transfer.last_arrival_ns + transfer.duration_ns + queued.work_ns % 4000;  // not quite together
      }
    }
    const auto ended = [&](const Queued& queued) { return history_.kernels[queued.kernel].end_ns != 0; };
    return std::erase_if(queue_, ended) > 0 || advanced;
  }

  void Synchronize() {
    if (!queue_.empty()) throw std::logic_error("the simulated job is deadlocked");
    HostStep& step = history_.steps.back();
    step.end_ns = step.synchronize_ns;
    for (const auto& [stream, last] : last_on_stream_) {
      step.end_ns = std::max(step.end_ns, history_.kernels[last].end_ns);
    }
    step.end_ns += kWakeUpNs;
    host_ns_ = step.end_ns + Ns(random_.Uniform(20, 40));
  }

  const RankHistory& History() const { return history_; }

 private:
  double Factor(JobFault fault) const {
    return fault_shows_ && job_.fault == fault && job_.faulty_rank == rank_ ? job_.fault_factor : 1;
  }

  void Forward(double size) {
    Exchange("recv", stage_ - 1);
    for (int layer = 0; layer < kLayers; ++layer) {
      Compute("void pytorch_flash::flash_fwd_kernel<Flash_fwd_kernel_traits<128, 128, 64, 4> >()", 1400 * size);
      Compute("sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64", 3300 * size);
      Compute("void at::native::vectorized_layer_norm_kernel<c10::BFloat16, float>()", 120 * size);
    }
    Exchange("send", stage_ + 1);
  }

  void Backward(double size, bool reduce) {
    Exchange("recv", stage_ + 1);
    for (int layer = 0; layer < kLayers; ++layer) {
      Compute("sm90_xmma_gemm_bf16bf16_bf16f32_f32_nt_n_tilesize128x128x64", 6600 * size);
      Compute("void pytorch_flash::flash_bwd_dq_dk_dv_loop_seqk_parallel_kernel<128>()", 3000 * size);
      if (reduce) ReduceBucket();
    }
    Exchange("send", stage_ - 1);
  }

  void ReduceBucket() { Communicate({"allreduce", data_group_, kBucketElements}, kGradientStream, !job_.overlap); }

  void Exchange(const std::string& name, int peer_stage) {
    if (peer_stage < 0 || peer_stage >= job_.stages) return;
    Communicate({name, pipeline_group_, kActivationElements, pipeline_group_.ranks.at(peer_stage)},
                kFirstPeerStream + (peer_stage > stage_ ? 4 : 0), name == "recv" || !job_.overlap);
  }

  void Compute(std::string name, double work_us) {
    const double factor = chip_factor_ * Factor(JobFault::kSlowGpu) * random_.Normal(1, 0.01);
    Launch({.name = std::move(name), .stream = kComputeStream},
           {.after = std::exchange(compute_waits_for_, {}), .work_ns = Ns(work_us * factor)});
  }

  // As in PyTorch, an NCCL stream first waits for all that the compute stream has been given.
  void Communicate(const Communication& communication, int stream, bool blocking) {
    const int peer = communication.peer.value_or(-1);
    const int self = communication.peer ? rank_ : -1;
    const bool sends = communication.name == "send";
    TransferKey key{communication.group.name, sends ? self : peer, sends ? peer : self, 0};
    const int position = transfer_counts_[key]++;
    std::get<3>(key) = position;
    const double work_us = kTransferLatencyUs + static_cast<double>(communication.elements) / kElementsPerUs;
    Queued queued{.after = compute_waits_for_,
                  .work_ns = Ns(work_us * Factor(JobFault::kSlowLink) * random_.Normal(1, 0.015)),
                  .transfer = key};
    AddLastOn(kComputeStream, queued.after);
    Launch({.communication = communication, .stream = stream}, std::move(queued));
    if (blocking) WaitFor(stream);
  }

  void WaitFor(int stream) { AddLastOn(stream, compute_waits_for_); }

  void AddLastOn(int stream, std::vector<std::size_t>& kernels) const {
    if (const auto last = last_on_stream_.find(stream); last != last_on_stream_.end()) kernels.push_back(last->second);
  }

  void Launch(Kernel kernel, Queued queued) {
    kernel.launch_ns = host_ns_ + Ns(random_.Uniform(40, 90));
    host_ns_ = kernel.launch_ns + kLaunchCallNs;
    AddLastOn(kernel.stream, queued.after);
    queued.kernel = last_on_stream_[kernel.stream] = history_.kernels.size();
    history_.kernels.push_back(std::move(kernel));
    queue_.push_back(std::move(queued));
  }

  bool Start(const Queued& queued, std::map<TransferKey, Transfer>& transfers) {
    Kernel& kernel = history_.kernels[queued.kernel];
    std::int64_t start_ns = kernel.launch_ns + kLaunchToStartNs;
    for (const std::size_t earlier : queued.after) {
      if (history_.kernels[earlier].end_ns == 0) return false;
      start_ns = std::max(start_ns, history_.kernels[earlier].end_ns + kBetweenKernelsNs);
    }
    kernel.start_ns = start_ns;
    if (kernel.communication) {
      Transfer& transfer = transfers[queued.transfer];
      ++transfer.arrived;
      transfer.last_arrival_ns = std::max(transfer.last_arrival_ns, start_ns);
      transfer.duration_ns = std::max(transfer.duration_ns, queued.work_ns);  // a ring goes at its slowest link's pace
    }
    return true;
  }

  const GpuJob& job_;
  int rank_;
  int stage_;
  Random random_;
  Group data_group_;
  Group pipeline_group_;
  double chip_factor_ = 1;
  bool fault_shows_ = false;
  std::int64_t host_ns_ = 0;
  RankHistory history_;
  std::vector<Queued> queue_;
  std::vector<std::size_t> compute_waits_for_;
  std::map<int, std::size_t> last_on_stream_;
  std::map<TransferKey, int> transfer_counts_;
};

}  // namespace

std::vector<RankHistory> Simulate(const GpuJob& job) {
  const int world_size = job.data_parallel * job.stages;
  Random seeds(job.seed);
  std::vector<Rank> ranks;
  ranks.reserve(world_size);
  for (int rank = 0; rank < world_size; ++rank) ranks.emplace_back(job, rank, seeds.Next());

  for (int step = 0; step < job.steps; ++step) {
    for (Rank& rank : ranks) rank.LaunchStep(step);
    std::map<TransferKey, Transfer> transfers;
    for (bool advanced = true; advanced;) {
      advanced = false;
      for (Rank& rank : ranks) advanced = rank.Advance(transfers) || advanced;
    }
    for (Rank& rank : ranks) rank.Synchronize();
  }
  std::vector<RankHistory> histories;
  histories.reserve(ranks.size());
  for (const Rank& rank : ranks) histories.push_back(rank.History());
  return histories;
}

}  // namespace gputriage::test::gpu_job
