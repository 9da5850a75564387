#include "demo/profiler_writer.h"

#include <fmt/core.h>

#include "base/text.h"

namespace gputriage::demo {
namespace {

constexpr int kFirstStep = 100;
constexpr int kHostThread = 52'000;
constexpr int kComputeStream = 7;
constexpr int kNcclStream = 20;
constexpr TimeNs kLaunchCallNs = 6000;

std::string Microseconds(TimeNs ns) { return fmt::format("{}.{:03}", ns / 1000, ns % 1000); }

std::string AllRanks(int world_size) {
  std::vector<std::string> ranks;
  ranks.reserve(world_size);
  for (int rank = 0; rank < world_size; ++rank) ranks.push_back(std::to_string(rank));
  return "[" + Join(ranks, ", ") + "]";
}

std::string AllReduceArguments(int world_size) {
  return fmt::format(R"(, "Collective name": "allreduce", "In msg nelems": 400000000, "Out msg nelems": 400000000, )"
                     R"("Group size": {}, "dtype": "BFloat16", "Process Group Name": "0", )"
                     R"("Process Group Description": "default_pg", "Process Group Ranks": "{}")",
                     world_size, AllRanks(world_size));
}

std::vector<std::string> Events(const TracedRank& traced, int world_size, TimeNs base) {
  std::vector<std::string> events;
  const auto add = [&](std::string_view category, std::string_view name, std::string_view thread, TimeNs start,
                       TimeNs end, std::string_view arguments) {
    events.push_back(
        fmt::format(R"(  {{"ph": "X", "cat": "{}", "name": "{}", {}, "ts": {}, "dur": {}, "args": {{{}}}}})", category,
                    name, thread, Microseconds(start - base), Microseconds(end - start), arguments));
  };
  const std::string host = fmt::format(R"("pid": {0}, "tid": {0})", kHostThread + traced.gpu);
  const auto next_correlation = [&] { return fmt::format(R"("correlation": {})", events.size()); };
  int number = kFirstStep;
  for (const TracedStep& step : traced.steps) {
    add("user_annotation", fmt::format("ProfilerStep#{}", number++), host, step.start, step.end, "");
    for (const TracedKernel& kernel : step.kernels) {
      const std::string correlation = next_correlation();
      const int stream = kernel.is_all_reduce ? kNcclStream : kComputeStream;
      add("cuda_runtime", "cudaLaunchKernel", host, kernel.launch, kernel.launch + kLaunchCallNs, correlation);
      add("kernel", kernel.name, fmt::format(R"("pid": {}, "tid": {})", traced.gpu, stream), kernel.start, kernel.end,
          fmt::format(R"({}, "device": {}, "stream": {}{})", correlation, traced.gpu, stream,
                      kernel.is_all_reduce ? AllReduceArguments(world_size) : ""));
    }
    add("cuda_runtime", "cudaDeviceSynchronize", host, step.synchronize, step.end, next_correlation());
  }
  return events;
}

}  // namespace

std::string ProfilerTraceJson(const TracedRank& traced, int rank, int world_size, TimeNs base) {
  return fmt::format(R"({{
"schemaVersion": 1,
"deviceProperties": [{{"id": {0}, "name": "{1}"}}],
"distributedInfo": {{"backend": "nccl", "rank": {2}, "world_size": {3}, "pg_count": 1, "pg_config": [
  {{"pg_name": "0", "pg_desc": "default_pg", "backend_config": "cuda:nccl", "pg_size": {3}, "ranks": {4}}}]}},
"host_name": "{5}",
"displayTimeUnit": "ms",
"baseTimeNanoseconds": {6},
"traceEvents": [
{7}
]
}}
)",
                     traced.gpu, kGpuModel, rank, world_size, AllRanks(world_size), traced.host, base,
                     Join(Events(traced, world_size, base), ",\n"));
}

}  // namespace gputriage::demo
