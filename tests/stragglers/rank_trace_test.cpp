#include "stragglers/profiler/rank_trace.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "base/error.h"
#include "sources/pytorch/profiler_trace.h"
#include "support/locations.h"
#include "support/scratch_dir.h"

namespace gputriage::stragglers {
namespace {

using testing::ElementsAre;

std::string Event(const std::string& category, const std::string& name, const std::string& start, int duration_us,
                  const std::string& arguments = "") {
  return fmt::format(
      R"({{"ph": "X", "cat": "{}", "name": "{}", "pid": 1, "tid": "stream 9", "ts": {}, "dur": {}, "args": {{{}}}}},)"
      "\n",
      category, name, start, duration_us, arguments);
}

std::string Trace(const std::string& events, const std::string& after = "") {
  return R"({"schemaVersion": 1, "traceEvents": [)" + events + R"({"ph": "M", "name": "process_name"}])" + after + "}";
}

RankTrace ReadPath(const std::string& path, const std::vector<std::string>& patterns = {}) {
  io::Input input(path, path);
  return sources::ReadRankTrace(input, patterns);
}

RankTrace Read(const std::string& text, const std::string& name = "trace.json",
               const std::vector<std::string>& patterns = {}) {
  const test::ScratchDir dir;
  return ReadPath(dir.Write(name, text), patterns);
}

TEST(RankTrace, KeepsLaunchesWorkAndHeader) {
  const RankTrace trace = Read(Trace(
      Event("gpu_memcpy", "Memcpy DtoH (Device -> Pinned)", "50", 1, R"("correlation": 2, "stream": 3)") +
          Event("Kernel", "gemm", "20.25", 5, R"("correlation": 1, "device": 1, "grid": [1, 2])") +
          Event("user_annotation", "ProfilerStep#7", "1", 99) + Event("gpu_user_annotation", "ProfilerStep#7", "2", 9) +
          Event("Runtime", "cudaLaunchKernel", "10", 1, R"("correlation": 1)") +
          Event("cuda_runtime", "cudaMalloc", "11", 1, R"("correlation": 8)") +
          Event("cuda_runtime", "hipEventSynchronize", "12", 1) + Event("kernel", "untimed", "0", 0) +
          Event("user_annotation", "gloo:all_reduce", "6e1", 4),
      R"(, "baseTimeNanoseconds": 1000000, "host_name": "n1", "deviceProperties": [{"id": 0, "name": "A"}, {"id": 1, "name": "B"}],
      "distributedInfo": {"backend": "nccl", "rank": 3, "world_size": 4, "pg_config": [{"pg_name": "5", "pg_desc": "TP", "ranks": [2, 3]}]})"));
  EXPECT_EQ(std::tie(trace.rank, trace.world_size, trace.host, trace.device_model), std::tuple(3, 4, "n1", "B"));
  EXPECT_THAT(trace.groups.at(0).ranks, ElementsAre(2, 3));
  ASSERT_EQ(trace.steps.size(), 1U);
  EXPECT_EQ(trace.steps[0].number, 7);
  ASSERT_EQ(trace.gpu_work.size(), 2U);
  EXPECT_EQ(trace.gpu_work[0].start, 1'020'250);
  EXPECT_EQ(trace.gpu_work[0].stream, 9);
  EXPECT_TRUE(trace.gpu_work[1].is_device_to_host);
  ASSERT_EQ(trace.host_calls.size(), 2U);
  EXPECT_TRUE(trace.host_calls[1].synchronises);
  EXPECT_EQ(trace.gloo_collectives.at(0).end, 1'064'000);
}

TEST(RankTrace, NamesNoGpuWhereARankSeesOnlyOne) {
  const auto device_of = [](const std::string& visible) {
    return Read(Trace(Event("kernel", "gemm", "20", 5, R"("device": 0)"), R"(, "deviceProperties": )" + visible))
        .device_index;
  };
  EXPECT_EQ(device_of(R"([{"id": 0, "name": "A"}])"), std::nullopt);
  EXPECT_EQ(device_of(R"([{"id": 0, "name": "A"}, {"id": 1, "name": "A"}])"), 0);
}

TEST(RankTrace, KeepsNanosecondsOfADate) {
  EXPECT_EQ(Read(Trace(Event("kernel", "k", "1712345678901234.567", 1))).gpu_work.at(0).start, 1712345678901234567);
}

TEST(RankTrace, KnowsCommunicationKernels) {
  std::string events;
  for (const char* name : {"ncclKernel_AllReduce", "ncclDevKernel_Generic", "void rcclGenericKernel<2>",
                           "mscclKernel_Sum", "my_exchange", "gemm"}) {
    events += Event("kernel", name, "1", 1);
  }
  const RankTrace trace = Read(Trace(events), "t.json", {"exchange", ""});
  EXPECT_EQ(std::ranges::count_if(trace.gpu_work, &GpuWork::is_communication), 5);
  EXPECT_FALSE(trace.gpu_work.back().is_communication);
}

TEST(RankTrace, TakesArgumentsFromTheHost) {
  const RankTrace trace = Read(Trace(
      Event(
          "cpu_op", "record_param_comms", "10", 9,
          R"("Collective name": "send", "Process Group Name": "4", "Seq": 12, "Dst Rank": 5, "Comms Id": 18446744073709551615,
            "Process Group Ranks": "[1, ..., 9]", "Global rank start": 1, "Global rank stride": 4, "Group size": 3)") +
      Event("cuda_driver", "cuLaunchKernelEx", "12", 1, R"("correlation": 1)") +
      Event("kernel", "ncclDevKernel_SendRecv", "30", 1, R"("correlation": 1)") +
      Event("user_annotation", "nccl:all_to_all", "40", 9) +
      Event("cuda_runtime", "cudaLaunchKernel", "42", 1, R"("correlation": 2)") +
      Event("kernel", "ncclKernel_SendRecv", "60", 1, R"("correlation": 2)")));
  const CollectiveArguments& send = trace.arguments.at(static_cast<std::size_t>(trace.gpu_work.at(0).arguments));
  EXPECT_EQ(std::tie(trace.names[send.name], trace.names[send.group], send.sequence, send.destination_rank),
            std::tuple("send", "4", 12, 5));
  EXPECT_THAT(trace.groups.at(0).ranks, ElementsAre(1, 5, 9));
  EXPECT_EQ(trace.names[trace.arguments.at(static_cast<std::size_t>(trace.gpu_work.at(1).arguments)).name],
            "all_to_all");
}

TEST(RankTrace, MendsOrSkipsDamage) {
  const std::string good = Event("kernel", "k", "1", 1);
  const std::string text = Trace(
      good + Event("kernel", R"(a "quoted" name)", "2", 1) + Event("kernel", "two\nlines", "3", 1) +
      Event("kernel", R"(C:\path)", "4", 1) + Event("kernel", "late", "1e300", 1) +
      Event("kernel", "ncclKernel", "5", 1, R"("Process Group Description": , "Process Group Name": "2")") + good);
  const RankTrace trace = Read(text);
  EXPECT_EQ(trace.gpu_work.size(), 5U);
  EXPECT_EQ(trace.lost_events, 2U);
  EXPECT_EQ(trace.groups.at(0).name, "2");
  const RankTrace cut = Read(text.substr(0, text.rfind("\"dur\"")));
  EXPECT_EQ(cut.gpu_work.size(), 4U);
  EXPECT_EQ(cut.lost_events, 3U);
  EXPECT_THROW(Read(R"({"schemaVersion": 1, "deviceProperties": [)"), InputError);
}

TEST(RankTrace, ReadsManyBatches) {
  std::string events;
  for (int at = 20'000; at > 0; --at) events += Event("kernel", fmt::format("k{}", at % 10), std::to_string(at), 1);
  const RankTrace trace = Read(Trace(events));
  ASSERT_EQ(trace.gpu_work.size(), 20'000U);
  EXPECT_EQ(trace.names.size(), 11U);
  EXPECT_EQ(trace.gpu_work[12'344].start, 12'345'000);
  EXPECT_EQ(trace.names[trace.gpu_work[12'344].name], "k5");
}

TEST(RankTrace, TakesRankFromTheNameOnlyAfterAWord) {
  EXPECT_EQ(Read(Trace(""), "rank9/gpu07_local_rank1_Rank-12.json").rank, 12);
  EXPECT_TRUE(Read(Trace(""), "worker3_step_12.json").rank_is_from_name);
  EXPECT_EQ(Read(Trace(""), "gpu07_1234.json").rank, std::nullopt);
}

TEST(RankTrace, LendsTheBaseToACutOffFile) {
  const std::string events = Event("kernel", "k", "1", 1);
  std::vector traces = {Read(Trace(events, R"(, "baseTimeNanoseconds": 5000)")), Read(Trace(events))};
  sources::ShareTimeBase(traces);
  EXPECT_EQ(traces[0].gpu_work.at(0).start, 6000);
  EXPECT_EQ(traces[1].gpu_work.at(0).start, 6000);
}

TEST(RankTrace, IsToldFromOtherJson) {
  EXPECT_TRUE(sources::IsProfilerTrace(R"( {"schemaVersion": 1, "deviceProperties": [{"id": 0)", {}));
  EXPECT_TRUE(sources::IsProfilerTrace(R"({"traceEvents": [{"cat": "cpu_op")", {}));
  EXPECT_FALSE(sources::IsProfilerTrace(R"({"traceEvents": [{"cat": "blink")", {}));
  EXPECT_FALSE(sources::IsProfilerTrace(R"({"schemaVersion": 2, "layers": []})", {}));
}

// The expected values were counted with Python's json module.
TEST(RankTrace, ReadsRealTraces) {
  REFERENCE_OR_SKIP(folder, "stragglers/data/kineto/single-rank/");
  const RankTrace nccl = ReadPath(folder + "nccl_data.json.gz");
  std::map<std::string, int> collectives;
  TimeNs total_ns = 0;
  for (const GpuWork& work : nccl.gpu_work) {
    if (!work.is_communication) continue;
    ++collectives[nccl.names[nccl.arguments.at(static_cast<std::size_t>(work.arguments)).name]];
    total_ns += work.end - work.start;
  }
  EXPECT_EQ(collectives, (std::map<std::string, int>{{"allreduce", 15}, {"broadcast", 6}}));
  EXPECT_EQ(total_ns, 46'876'493);
  EXPECT_EQ(nccl.gpu_work.size(), 3774U);
  ASSERT_EQ(nccl.steps.size(), 3U);
  EXPECT_EQ(nccl.steps[0].start, 1711964646000000000 + 4458676416788066);
  EXPECT_EQ(nccl.lost_events, 0U);

  const RankTrace amd = ReadPath(folder + "mi250_minitoy_train_ROCm6_2_kineto.json.gz");
  EXPECT_EQ(amd.gpu_work.size(), 16U);
  EXPECT_EQ(amd.device_index, 2);
  EXPECT_EQ(ReadPath(folder + "inference_rank_1.json.gz").gpu_work.size(), 4U);
  EXPECT_EQ(ReadPath(folder + "rank_not_found.json.gz").rank, std::nullopt);
}

}  // namespace
}  // namespace gputriage::stragglers
