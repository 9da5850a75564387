#include <gmock/gmock.h>

#include "diagnose/site/answer.h"

// The outputs here are synthetic.
namespace gputriage::test::site {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kEcc = "RuntimeError: CUDA error: uncorrectable ECC error encountered\n";

nlohmann::json FindingsIn(const std::string& output, const std::vector<Allocation>& jobs = {}) {
  const ScratchDir dir;
  WriteRecords({.jobs = jobs}, dir);
  dir.Write("slurm-7.out", output);
  return Answer(dir)["findings"];
}

std::string StepLines(int first, int last, int duration_ms = 4000) {
  std::string text;
  for (int step = first; step <= last; step += 10)
    text += " iteration " + std::to_string(step) +
            "/ 9000 | elapsed time per iteration (ms): " + std::to_string(duration_ms) + " |\n";
  return text;
}

std::string TimeoutLine(int rank, int sequence = 90, const std::string& operation = "ALLREDUCE") {
  return "[rank" + std::to_string(rank) + "]:[E302 ProcessGroupNCCL.cpp:616] [Rank " + std::to_string(rank) +
         "] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=" + std::to_string(sequence) +
         ", OpType=" + operation + ", Timeout(ms)=600000) ran for 600000 milliseconds before timing out.\n";
}

// Each rank sees its one GPU as device 0.
std::string SeatLines() {
  std::string text;
  for (int rank = 0; rank < 4; ++rank)
    text += "gpu01:90:95 [0] NCCL INFO comm 0x1 rank " + std::to_string(rank) + " nranks 4 cudaDev 0 nvmlDev " +
            std::to_string(rank) + " busId " + std::to_string(rank + 1) + "9000 commId 0x1 - Init COMPLETE\n";
  return text;
}

TEST(JobOutput, NamesTheFirstCauseAndNotItsEchoes) {
  const nlohmann::json findings = FindingsIn(
      "0: [rank0]: RuntimeError: Connection closed by peer\n1: [rank3]: ValueError: bad shape\n"
      "0: torch.distributed.elastic.multiprocessing.errors.ChildFailedError:\n" +
      TimeoutLine(1));
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].at("cause"), "program");
  EXPECT_THAT(findings[0].dump(), testing::AllOf(HasSubstr("Line 2"), HasSubstr("bad shape")));
}

TEST(JobOutput, BlamesNobodyForEchoes) {
  EXPECT_EQ(FindingsIn("srun: error: gpu01: task 0: Exited with exit code 1\n").at(0).at("cause"), "unknown");
}

TEST(JobOutput, IgnoresWhatTrainingSurvived) {
  EXPECT_TRUE(FindingsIn("OSError: try again\n" + StepLines(10, 50)).empty());
  EXPECT_TRUE(FindingsIn("hello\n").empty());
  EXPECT_EQ(FindingsIn(kEcc + StepLines(10, 10)).at(0).at("cause"), "hardware");
}

TEST(JobOutput, MasksSecrets) {
  EXPECT_THAT(
      FindingsIn("HTTPError: 401\nValueError: token=abcdef123456 hf_abcdefghijklmnop https://me:hunter2abc@host/\n")
          .dump(),
      testing::AllOf(HasSubstr("token=***"), Not(HasSubstr("abcdef")), Not(HasSubstr("hunter"))));
}

TEST(JobOutput, NamesAndPlacesTheOddRankOfATimeout) {
  const std::string others = SeatLines() + TimeoutLine(0) + TimeoutLine(1) + TimeoutLine(3);
  const nlohmann::json silent = FindingsIn(others, {{7, Node{}, 0, kHourS, "FAILED"}}).at(0);
  EXPECT_EQ(silent.at("host"), "gpu01");
  EXPECT_EQ(silent.at("gpu"), 2);
  EXPECT_NEAR(silent.at("gpu_hours_lost").get<double>(), 4 * 600.0 / kHourS, 0.001);
  EXPECT_EQ(FindingsIn(others + TimeoutLine(2, 89)).at(0).at("gpu"), 2);
  EXPECT_EQ(FindingsIn(others + TimeoutLine(2, 90, "BROADCAST")).at(0).at("cause"), "program");
  EXPECT_TRUE(FindingsIn(others + TimeoutLine(2)).at(0).at("gpu").is_null());
  EXPECT_TRUE(FindingsIn(SeatLines() + TimeoutLine(0)).at(0).at("gpu").is_null());
}

TEST(JobOutput, PricesSlowerSteps) {
  // 900 steps of 4 s, then 720 of 5 s: a fifth of the second hour is lost on each of 4 GPUs.
  const nlohmann::json slow =
      FindingsIn(StepLines(10, 900) + StepLines(910, 1620, 5000), {{7, Node{}, 0, 2 * kHourS}}).at(0);
  EXPECT_THAT(slow.at("message").get<std::string>(), HasSubstr("1.25 times as long since step 910"));
  EXPECT_NEAR(slow.at("gpu_hours_lost").get<double>(), 0.8, 0.001);
  EXPECT_TRUE(FindingsIn(StepLines(10, 900) + StepLines(910, 910, 60000) + StepLines(920, 1620)).empty());
}

TEST(JobOutput, CondemnsTheNodeOnWhichSeveralJobsDiedAlike) {
  const ScratchDir dir;
  Site site;
  for (int id = 101; id <= 103; ++id) {
    site.jobs.push_back({id, Node{}, id * kMinuteS, id * kMinuteS + 30, "FAILED"});
    dir.Write("slurm-" + std::to_string(id) + ".out", kEcc);
  }
  WriteRecords(site, dir);
  const nlohmann::json finding = Answer(dir).Only("job_failed");
  EXPECT_EQ(finding.at("severity"), "critical");
  EXPECT_EQ(finding.at("job_ids").size(), 3);
}

}  // namespace
}  // namespace gputriage::test::site
