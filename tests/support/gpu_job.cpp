#include "support/gpu_job.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "base/random.h"
#include "base/text.h"
#include "base/time.h"
#include "support/gpu_job_simulation.h"

namespace gputriage::test {
namespace {

using gpu_job::Communication;
using gpu_job::Group;
using gpu_job::HostStep;
using gpu_job::Kernel;
using gpu_job::RankHistory;

constexpr TimeNs kBaseNs = 1'767'189'312 * kNsPerSecond;
constexpr int kFirstStep = 10;
constexpr int kHostThread = 41'000;

std::string List(const std::vector<int>& ranks) {
  std::vector<std::string> parts;
  parts.reserve(ranks.size());
  for (const int rank : ranks) parts.push_back(std::to_string(rank));
  return "[" + Join(parts, ", ") + "]";
}

class TraceWriter {
 public:
  TraceWriter(const GpuJob& job, int rank)
      : job_(job), rank_(rank), host_(rank / job.gpus_per_host), device_(rank % job.gpus_per_host) {
    const double skew_s = job.clock_skew ? Random(job.seed * 1000 + host_).Uniform(-0.08, 0.08) : 0;
    origin_ns_ = job.start_epoch_s * kNsPerSecond + FromSeconds(skew_s) - (job.old_format ? 0 : kBaseNs);
  }

  std::string Trace(const RankHistory& history) {
    for (std::size_t i = 0; i < history.steps.size(); ++i) AddStep(history.steps[i], kFirstStep + i);
    for (const Kernel& kernel : history.kernels) AddKernel(kernel);
    return fmt::format("{{\n  \"schemaVersion\": 1,\n{}  \"traceEvents\": [\n{}\n  ]\n}}\n", Header(history.groups),
                       Join(events_, ",\n"));
  }

 private:
  std::string Header(const std::vector<Group>& groups) const {
    const std::string start = fmt::format(R"(  "distributedInfo": {{"backend": "nccl", "rank": {}, "world_size": {})",
                                          rank_, job_.data_parallel * job_.stages);
    if (job_.old_format) return start + "},\n";
    std::vector<std::string> configs;
    configs.reserve(groups.size());
    for (const Group& group : groups) {
      configs.push_back(fmt::format(
          R"({{"pg_name": "{}", "pg_desc": "{}", "backend_config": "cuda:nccl", "pg_size": {}, "ranks": {}}})",
          group.name, group.description, group.ranks.size(), List(group.ranks)));
    }
    return fmt::format(R"({}, "pg_count": {}, "pg_config": [{}], "nccl_version": "2.21.5"}},
  "host_name": "node{:02}",
  "displayTimeUnit": "ms",
  "baseTimeNanoseconds": {},
)",
                       start, groups.size(), Join(configs, ", "), host_ + job_.first_host, kBaseNs);
  }

  std::string Microseconds(TimeNs ns) const {
    return job_.old_format ? std::to_string(ns / 1000) : fmt::format("{}.{:03}", ns / 1000, ns % 1000);
  }

  void Add(std::string_view category, std::string_view name, TimeNs start_ns, TimeNs end_ns,
           std::string_view arguments = "", std::optional<int> stream = std::nullopt) {
    events_.push_back(fmt::format(R"(  {{
    "ph": "X", "cat": "{}", "name": "{}", "pid": {}, "tid": {},
    "ts": {}, "dur": {},
    "args": {{{}}}
  }})",
                                  category, name, stream ? device_ : kHostThread + rank_,
                                  stream.value_or(kHostThread + rank_), Microseconds(origin_ns_ + start_ns),
                                  Microseconds(end_ns - start_ns), arguments));
  }

  std::string NextIds() {
    ++correlation_;
    return fmt::format(R"("External id": {0}, "correlation": {0})", correlation_);
  }

  void AddStep(const HostStep& step, std::size_t number) {
    Add("user_annotation", fmt::format("ProfilerStep#{}", number), step.start_ns, step.end_ns + 5000);
    Add("user_annotation", "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__", step.start_ns + 2000,
        step.loaded_ns);
    Add("cuda_runtime", "cudaDeviceSynchronize", step.synchronize_ns, step.end_ns, NextIds());
  }

  std::string Arguments(const Communication& communication) const {
    if (job_.old_format) return "";
    const Group& group = communication.group;
    std::string text = fmt::format(
        R"(, "Collective name": "{0}", "In msg nelems": {1}, "Out msg nelems": {1}, "Group size": {2}, )"
        R"("dtype": "BFloat16", "In split size": "[]", "Out split size": "[]", "Process Group Name": "{3}", )"
        R"("Process Group Description": "{4}", "Process Group Ranks": "{5}")",
        communication.name, communication.elements, group.ranks.size(), group.name, group.description,
        List(group.ranks));
    if (communication.peer) {
      text += fmt::format(R"(, "{} Rank": {})", communication.name == "send" ? "Dst" : "Src", *communication.peer);
    }
    return text;
  }

  std::string KernelName(const Communication& communication) const {
    if (job_.old_format) {
      return fmt::format("ncclKernel_{}(ncclDevComm*, unsigned long, ncclWork*)",
                         communication.peer ? "SendRecv_RING_SIMPLE_Sum_int8_t" : "AllReduce_RING_LL_Sum_float");
    }
    return fmt::format("ncclDevKernel_{}(ncclDevKernelArgsStorage<4096ul>)",
                       communication.peer ? "SendRecv" : "AllReduce_Sum_bf16_RING_LL");
  }

  void AddKernel(const Kernel& kernel) {
    const std::string ids = NextIds();
    const TimeNs returned_ns = kernel.launch_ns + gpu_job::kLaunchCallNs;
    std::string name = kernel.name;
    std::string arguments = fmt::format(R"({}, "device": {}, "context": 1, "stream": {})", ids, device_, kernel.stream);
    if (const auto& communication = kernel.communication) {
      name = KernelName(*communication);
      arguments += Arguments(*communication);
      Add("cpu_op", "record_param_comms", kernel.launch_ns - 20'000, returned_ns + 10'000,
          fmt::format(R"("External id": {}{})", correlation_, Arguments(*communication)));
      Add("user_annotation", communication->peer ? "nccl:" + communication->name : "nccl:all_reduce",
          kernel.launch_ns - 10'000, returned_ns + 5000);
    }
    Add("cuda_runtime", kernel.communication ? "cudaLaunchKernelExC" : "cudaLaunchKernel", kernel.launch_ns,
        returned_ns, ids);
    Add("kernel", name, kernel.start_ns, kernel.end_ns, arguments, kernel.stream);
  }

  const GpuJob& job_;
  int rank_;
  int host_;
  int device_;
  TimeNs origin_ns_ = 0;
  int correlation_ = 0;
  std::vector<std::string> events_;
};

double DurationS(const std::vector<RankHistory>& histories) {
  TimeNs start_ns = histories.at(0).steps.front().start_ns;
  TimeNs end_ns = 0;
  for (const RankHistory& history : histories) {
    start_ns = std::min(start_ns, history.steps.front().start_ns);
    end_ns = std::max(end_ns, history.steps.back().end_ns);
  }
  return ToSeconds(end_ns - start_ns);
}

}  // namespace

double WriteGpuJob(const GpuJob& job, const std::string& folder) {
  const std::vector<RankHistory> histories = gpu_job::Simulate(job);
  std::filesystem::create_directories(folder);
  int rank = 0;
  for (const RankHistory& history : histories) {
    const std::string path = fmt::format("{}/rank{}.pt.trace.json", folder, rank);
    std::ofstream file(path);
    if (!(file << TraceWriter(job, rank++).Trace(history)).flush()) throw std::runtime_error("cannot write " + path);
  }
  return DurationS(histories);
}

double TrueSlowdown(const GpuJob& job) {
  GpuJob healthy = job;
  healthy.fault = JobFault::kNone;
  return DurationS(gpu_job::Simulate(job)) / DurationS(gpu_job::Simulate(healthy));
}

}  // namespace gputriage::test
