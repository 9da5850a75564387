// burn, through the real loading code, against the fake NVML, CUDA and cuBLAS.
#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "support/fake_gpus.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::test {
namespace {

using nlohmann::json;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

Outcome Burn(const std::string& settings, std::vector<std::string> flags = {}, const std::string& duration = "600ms") {
  flags.insert(flags.begin(), {"burn", "--json", "--duration", duration});
  return RunProgram(flags, FakeGpus(settings));
}

// "cause:gpu" for each finding of a burn that must have failed.
std::vector<std::string> Failures(const Outcome& outcome) {
  EXPECT_EQ(outcome.status, 1) << outcome.err;
  const json result = json::parse(outcome.out);
  std::vector<std::string> failures;
  for (const json& finding : result["findings"]) {
    EXPECT_EQ(finding["kind"], "burn_failed");
    failures.push_back(finding["cause"].get<std::string>() + ":" + finding["gpu"].dump());
  }
  return failures;
}

void ExpectRefusal(const Outcome& outcome, int status, const std::string& words) {
  EXPECT_EQ(outcome.status, status);
  EXPECT_THAT(outcome.err, HasSubstr(words));
}

TEST(Burn, PassesASoundGpuInEveryPrecision) {
  for (const std::string precision : {"fp64", "fp32", "tf32", "bf16"}) {
    const Outcome outcome = Burn("gpus=1 reasons=4", {"--precision", precision}, "1s");
    ASSERT_EQ(outcome.status, 0) << outcome.out << outcome.err;
    const json result = json::parse(outcome.out);
    const json& gpu = result["gpus"][0];
    EXPECT_EQ(result["verdict"], "passed");
    // The fake multiplies matrices of order 32 a hundred times a second, at 400 W.
    constexpr double kTflops = 2 * 32 * 32 * 32 * 100 / 1e12;
    EXPECT_NEAR(gpu["tflops"], kTflops, kTflops / 2);
    EXPECT_NEAR(gpu["gflops_per_gpu_w"], gpu["tflops"].get<double>() * 1000 / 400, 1e-9);
    EXPECT_GT(gpu["memory_tested_share"], 0.9);
  }
}

TEST(Burn, BlamesTheRightGpuForEachFault) {
  const std::vector<std::pair<std::string, std::string>> faults = {{"corrupt=5", "wrong_results"},
                                                                   {"corrupt=1", "wrong_results"},
                                                                   {"always_wrong=1", "wrong_results"},
                                                                   {"idle=1", "no_work"},
                                                                   {"idle@0.3=1", "wrong_results"},
                                                                   {"die=9", "dead_gpu"},
                                                                   {"die=1", "dead_gpu"},
                                                                   {"retain_status=46", "dead_gpu"},
                                                                   {"lost=1", "dead_gpu"},
                                                                   {"lost@0.3=1", "dead_gpu"},
                                                                   {"reasons=32", "thermal_throttle"},
                                                                   {"thermal_s@0.4=1", "thermal_throttle"},
                                                                   {"reasons=128", "hardware_throttle"},
                                                                   {"reasons=8", "hardware_throttle"},
                                                                   {"xid@0.3=48", "xid"},
                                                                   {"ecc_uncorrected@0.3=1", "uncorrectable_ecc"},
                                                                   {"remap_pending=1", "remap_pending"},
                                                                   {"remap_failed=1", "remap_failed"},
                                                                   {"pcie_width=8", "degraded_pcie"},
                                                                   {"pcie_generation=3", "degraded_pcie"},
                                                                   {"nvlinks_down=2", "degraded_nvlink"},
                                                                   {"upload_ms=20", "slow_host_link"},
                                                                   {"peer_ms=20", "slow_peer_link"},
                                                                   {"step_ms=40", "behind_peers"}};
  for (const auto& [setting, cause] : faults) {
    // CUDA's device 0 is NVML's GPU 2.
    const auto failures = Failures(Burn("gpus=3 0." + setting));
    EXPECT_THAT(failures, Contains(cause + ":0")) << setting;
    if (cause != "behind_peers") {
      EXPECT_THAT(failures, testing::Not(Contains(cause + ":2"))) << setting;
    }
  }
}

TEST(Burn, FindsAWrongBitInDoublePrecision) {
  EXPECT_THAT(Failures(Burn("gpus=1 corrupt=3", {"--precision", "fp64"})), ElementsAre("wrong_results:0"));
}

TEST(Burn, StopsAtTheTemperatureLimit) {
  EXPECT_THAT(Failures(Burn("gpus=1 temp@0.2=81", {"--max-temp-c", "80"}, "1h")), ElementsAre("temperature_limit:0"));
}

TEST(Burn, PassesLinksThatThePlatformMakesNarrow) { EXPECT_EQ(Burn("gpus=1 pcie_width=8").status, 0); }

TEST(Burn, HoldsLinksToTheBaseline) {
  const ScratchDir dir;
  ASSERT_EQ(Burn("gpus=1 step_ms=20", {"--out", dir.Path("good")}).status, 0);
  EXPECT_THAT(Failures(Burn("gpus=1 step_ms=5 pcie_width=8 upload_ms=20", {"--baseline", dir.Path("good")})),
              testing::UnorderedElementsAre("degraded_pcie:0", "slow_host_link:0"));
}

TEST(Burn, CountsGpus) {
  EXPECT_THAT(Failures(Burn("gpus=1", {"--expect-gpus", "2"})), ElementsAre("missing_gpus:null"));
}

TEST(Burn, HoldsANodeToItsBaseline) {
  const ScratchDir dir;
  ASSERT_EQ(Burn("gpus=1 step_ms=20", {"--out", dir.Path("good"), "--label", "cooling=liquid"}).status, 0);
  EXPECT_EQ(Burn("gpus=1 step_ms=5", {"--baseline", dir.Path("good")}).status, 0);
  EXPECT_THAT(Failures(Burn("gpus=1 step_ms=80", {"--baseline", dir.Path("good"), "--out", dir.Path("bad")})),
              ElementsAre("behind_baseline:null"));
  ExpectRefusal(Burn("gpus=1", {"--baseline", dir.Path("good"), "--precision", "fp64"}), 2, "do not compare");
  ExpectRefusal(Burn("gpus=1", {"--baseline", dir.Path("bad")}), 2, "a burn that passed");
}

TEST(Burn, ExpectsTheBaselinesGpusAndLinks) {
  const ScratchDir dir;
  ASSERT_EQ(Burn("gpus=2 step_ms=40", {"--out", dir.Path("good")}).status, 0);
  EXPECT_THAT(Failures(Burn("gpus=1", {"--baseline", dir.Path("good")})), ElementsAre("missing_gpus:null"));
  EXPECT_THAT(Failures(Burn("gpus=1 nvlinks_down=18", {"--baseline", dir.Path("good"), "--expect-gpus", "1"})),
              ElementsAre("degraded_nvlink:0"));
}

TEST(Burn, RefusesWhatItCannotTest) {
  ExpectRefusal(Burn("gpus=2 1.processes=1"), 2, "GPU 1 is in use by process 4000");
  ExpectRefusal(Burn("gpus=1 capability=7 capability_minor=5"), 2, "--precision fp32");
  ExpectRefusal(Burn("gpus=1 cuda_version=10020"), 3, "no cuBLAS");
  ExpectRefusal(Burn("gpus=1 cuda_init_status=802"), 3, "nvidia-fabricmanager");
  std::vector<std::string> environment = FakeGpus("gpus=1");
  environment.emplace_back("NVIDIA_TF32_OVERRIDE=0");
  ExpectRefusal(RunProgram({"burn", "--precision", "tf32", "--duration", "1s"}, environment), 2,
                "would not compute in tf32");
}

// CUDA 13 dropped the GPUs before compute capability 7.5, but its driver still runs them.
TEST(Burn, TakesAnOlderCublasForAnOlderGpu) {
  const ScratchDir dir;
  std::filesystem::create_symlink(FakesFolder() + "/libcublas.so.13", dir.Path("libcublas.so.12"));
  const Outcome outcome =
      RunProgram({"burn", "--precision", "fp32", "--duration", "600ms", "--out", dir.Path("run")},
                 {"LD_LIBRARY_PATH=" + FakesFolder() + ":" + dir.Path(""), "FAKE_NVML=gpus=1 capability=7"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(json::parse(ReadFile(dir.Path("run/run.json")))["setup"]["cublas"], "libcublas.so.12");
}

TEST(Burn, MakesDoWithTheMemoryThatItCanGet) {
  const Outcome outcome = Burn("gpus=1 memory_share=0.5");
  ASSERT_EQ(outcome.status, 0) << outcome.out;
  EXPECT_NEAR(json::parse(outcome.out)["gpus"][0]["memory_tested_share"], 0.5, 0.05);
}

TEST(Burn, BlamesOnlyTheGpuWhoseFaultEndedAllCudaWork) {
  EXPECT_THAT(Failures(Burn("gpus=3 die=9 1.xid=48 2.xid=45")), ElementsAre("dead_gpu:1", "xid:1"));
  EXPECT_THAT(Failures(Burn("gpus=2 1.lost=1 cuda_init_status=999")), ElementsAre("dead_gpu:1"));
  EXPECT_THAT(Failures(Burn("gpus=2 die=9")), ElementsAre("dead_gpu:0", "dead_gpu:1"));
}

TEST(Burn, DoesNotPassAGpuThatItLeftOut) {
  // The statuses are those of cuda.h and cublas_api.h: out of memory, unavailable, MPS; wrong architecture, failed
  // launch.
  for (const std::string setting :
       {"mig=1", "cuda_hidden=1", "hidden=1", "compute_mode=2", "retain_status=2", "retain_status=46 1.compute_mode=3",
        "retain_status=805", "create_status=8", "gemm_status=13"}) {
    const Outcome outcome = Burn("gpus=2 1." + setting, {"--expect-gpus", "2"}, "300ms");
    EXPECT_EQ(outcome.status, 4) << setting << outcome.out;
    EXPECT_TRUE(json::parse(outcome.out)["gpus"][1]["left_out"].is_string()) << setting;
  }
}

TEST(Burn, EndsCleanlyOnCtrlC) {
  const Outcome outcome =
      RunShell("LD_LIBRARY_PATH=" + FakesFolder() +
               " FAKE_NVML=gpus=1 timeout --foreground --preserve-status -s INT 2 " + ProgramPath() + " burn");
  EXPECT_EQ(outcome.status, 4);
  EXPECT_THAT(outcome.out, HasSubstr("Incomplete"));
}

}  // namespace
}  // namespace gputriage::test
