// gpu-burn's logs. Those written here are synthetic.
#include <gmock/gmock.h>

#include "base/error.h"
#include "sources/formats.h"
#include "support/locations.h"
#include "support/scratch_dir.h"

namespace gputriage::sources {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Optional;

struct Log final : SampleSink {
  explicit Log(const std::string& path) : input("log", path) {
    EXPECT_TRUE(kGpuBurn.detect(test::ReadFile(path), {}));
    kGpuBurn.read(input, *this);
    for (const Finding& finding : Facts().findings)
      failures.push_back(finding.stated_cause + ":" + finding.gpu.Label());
  }
  DeviceId Gpu(std::string_view /*host*/, const GpuIdentity& gpu) override { return gpu.index.value_or(0); }
  DeviceId Node(std::string_view /*host*/) override { throw std::logic_error("gpu-burn has no node readings"); }
  void Add(std::span<Sample> samples) override {
    for (const Sample& sample : samples) {
      last_temps_c.resize(std::max<std::size_t>(last_temps_c.size(), sample.device + 1));
      last_temps_c[sample.device] = sample.Get(Metric::kTempC);
      end_s = ToSeconds(sample.time);
    }
  }

  io::Input input;
  std::vector<double> last_temps_c;
  double end_s = 0;
  std::vector<std::string> failures;
};

constexpr std::string_view kLog =
    "Burning for 60 seconds.\nInitialized device 0 with 1 MB of memory, using FLOATS\n"
    "\r10.0%  proc'd: 5 (100 Gflop/s) - 0 (0 Gflop/s) - 0 (0 Gflop/s)   errors: 0 - 0 - 0   temps: -- - -- - -- "
    "\r50.0%  proc'd: 10 (9000 Gflop/s) - 5 (90 Gflop/s) - 0 (0 Gflop/s)   errors: 0 - -7  (WARNING!)- 0   temps: 60 C "
    "- 61 C - 30 C "
    "\r60.0%  proc'd: 10 (9000 Gfl"
    "\r100.0%  proc'd: 10 (9000 Gflop/s) - 10 (6000 Gflop/s) - 0 (0 Gflop/s)   errors: 0 - 0 - 0   temps: 70 C - 71 C "
    "- 31 C \n"
    "Tested 3 GPUs:\n\tGPU 0: OK\n\tGPU 1: FAULTY\n\tGPU 2: OK\n";

TEST(GpuBurnLog, GivesItsOwnVerdict) {
  const test::ScratchDir dir;
  Log log(dir.Write("log", kLog));
  EXPECT_THAT(log.failures, ElementsAre("wrong_results:GPU 1", "no_work:GPU 2", "behind_peers:GPU 1"));
  EXPECT_THAT(log.Facts().tflops_per_gpu, Optional(7.5));
  EXPECT_EQ(log.Facts().setup["precision"], "fp32");
  EXPECT_THAT(log.last_temps_c, ElementsAre(70, 71, 31));
  EXPECT_EQ(log.end_s, 60);
  EXPECT_EQ(log.input.Record().skipped, 1);
}

TEST(GpuBurnLog, RefusesTwoRunsAndWarnsOfHalfOfOne) {
  const test::ScratchDir dir;
  EXPECT_THROW(Log(dir.Write("two", std::string(kLog) + std::string(kLog))), InputError);
  const Log half(dir.Write("half", kLog.substr(0, kLog.find("\r50.0%"))));
  EXPECT_THAT(half.failures, IsEmpty());
  EXPECT_THAT(half.input.Warnings(), ElementsAre(testing::HasSubstr("not a pass")));
}

// The figures are those of the reference data's expected.json.
TEST(GpuBurnLog, ReadsRealLogs) {
  REFERENCE_OR_SKIP(folder, "telemetry/data/gpu-burn");
  Log sound(folder + "/a100x8_doubles.log");
  EXPECT_EQ(sound.input.Record().records, 196);
  EXPECT_THAT(sound.failures, IsEmpty());
  EXPECT_THAT(sound.last_temps_c, ElementsAre(62, 59, 58, 60, 60, 59, 58, 61));
  // That is the last record's mean; ours takes in the earlier rates too.
  EXPECT_THAT(sound.Facts().tflops_per_gpu, Optional(DoubleNear(16.96175, 0.05)));
  EXPECT_EQ(sound.Facts().setup["precision"], "fp64");

  Log died(folder + "/eight_gpus_died.log");
  EXPECT_THAT(died.failures, testing::AllOf(testing::SizeIs(8), Each(testing::StartsWith("dead_gpu"))));
  EXPECT_FALSE(died.Facts().tflops_per_gpu);

  Log faulty(folder + "/sixteen_gpus_faulty.log");
  EXPECT_THAT(faulty.failures, testing::AllOf(testing::SizeIs(16), Each(testing::StartsWith("wrong_results"))));
  EXPECT_THAT(faulty.Facts().tflops_per_gpu, Optional(DoubleNear(6.4673125, 1e-9)));
}

}  // namespace
}  // namespace gputriage::sources
