#include <gmock/gmock.h>

#include "diagnose/site/answer.h"
#include "support/locations.h"
#include "support/program.h"

// The outputs here are synthetic, but for those that tools/record_torchrun.sh recorded.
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

// Megatron's dated lines, one for each ten steps.
struct DatedSteps {
  int time_s = 0;
  int step = 0;
  std::string text;

  DatedSteps& Run(int lines, int step_s, int save_every = 0, int save_s = 0) {
    for (int i = 0; i < lines; ++i) {
      time_s += 10 * step_s;
      step += 10;
      text += " [" + IsoTime(time_s).substr(0, 19) + "]" + StepLines(step, step, 1000 * step_s);
      if (save_every == 0 || step % save_every != 0) continue;
      time_s += save_s;
      text += "  successfully saved checkpoint from iteration " + std::to_string(step) + " to /ckpt\n";
    }
    return *this;
  }
};

std::string MessageOf(const nlohmann::json& finding) { return finding.at("message").get<std::string>(); }

nlohmann::json RecordedRun(const std::string& name) {
  return Answer({SourcePath("tests/diagnose/data/torchrun/" + name + ".log")})["findings"];
}

TEST(JobOutput, WithNothingToFindIsAnsweredWhereItsNameSaysWhatItIs) {
  const ScratchDir dir;
  const auto diagnose = [&](const char* name) { return RunProgram({"diagnose", dir.Write(name, "result = 0.93\n")}); };
  for (const char* name : {"slurm-7.out", "job.out", "run.err", "train.log"})
    EXPECT_THAT(diagnose(name).out, HasSubstr("no failure found in it")) << name;
  EXPECT_THAT(diagnose("sensors.log").err, HasSubstr("not recognised"));
}

TEST(JobOutput, FindsTheRankThatRealLaunchersDoNotBlame) {
  // In each run the mishap was planted in rank 2, and torchrun names another as the root cause.
  const nlohmann::json raised = RecordedRun("raise").at(0);
  EXPECT_EQ(raised.at("cause"), "program");
  EXPECT_THAT(raised.dump(), testing::AllOf(HasSubstr("sample 4711"), HasSubstr("rank 2, on gpu01")));
  EXPECT_THAT(MessageOf(RecordedRun("hang").at(0)), HasSubstr("Rank 2, on gpu01, did not time out"));
  const nlohmann::json killed = RecordedRun("kill").at(0);
  EXPECT_EQ(killed.at("cause"), "unknown");
  EXPECT_THAT(killed.dump(), testing::AllOf(HasSubstr("SIGKILL"), HasSubstr("rank 2, on gpu01")));
  EXPECT_TRUE(RecordedRun("none").empty());
}

TEST(JobOutput, DoesNotTakeBufferedStepsForSurvival) {
  const std::string output = "KeyError: 'label'\n" + StepLines(10, 200);
  EXPECT_EQ(FindingsIn(output + "srun: error: gpu01: task 0: Exited with exit code 1\n").at(0).at("cause"), "program");
  EXPECT_EQ(FindingsIn(output, {{7, Node{}, 0, kHourS, "FAILED"}}).at(0).at("cause"), "program");
  EXPECT_EQ(FindingsIn(output + kEcc).at(0).at("cause"), "hardware");
}

TEST(JobOutput, ReadsPodLogsAndColours) {
  const ScratchDir dir;
  dir.Write("train-0_research_main-" + std::string(64, 'a') + ".log",
            "2026-03-02T10:00:00.1Z stderr F \033[31mValueError\033[0m: bad shape\n");
  const nlohmann::json finding = Answer(dir)["findings"].at(0);
  EXPECT_EQ(finding.at("job_ids").at(0), "research/train-0");
  EXPECT_EQ(finding.at("cause"), "program");
}

TEST(JobOutput, JoinsTheFilesOfOneJob) {
  const ScratchDir dir;
  dir.Write("slurm-7.out", SeatLines() + TimeoutLine(0));
  dir.Write("slurm-7.err", "\n\n\n\n\n\n\n\n[rank2]: " + std::string(kEcc));
  const nlohmann::json finding = Answer(dir).Only("job_failed");
  EXPECT_EQ(finding.at("cause"), "hardware");
  EXPECT_EQ(finding.at("gpu"), 2);
}

TEST(JobOutput, ComparesRanksWithinTheirOwnGroup) {
  const auto line = [](int rank, int group, int sequence) {
    return "[rank" + std::to_string(rank) + "]:[PG ID 2 PG GUID " + std::to_string(group) + "(TENSOR) Rank " +
           std::to_string(rank % 2) +
           "] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=" + std::to_string(sequence) +
           ", OpType=ALLGATHER, Timeout(ms)=600000) ran for 600000 milliseconds\n";
  };
  const std::string others = line(0, 5, 70) + line(1, 5, 70) + line(2, 6, 90);
  EXPECT_THAT(MessageOf(FindingsIn(others + line(3, 6, 89)).at(0)), HasSubstr("Rank 3 waited in an earlier"));
  EXPECT_THAT(MessageOf(FindingsIn(others + line(3, 6, 90)).at(0)), Not(HasSubstr("Rank")));
  EXPECT_THAT(
      MessageOf(FindingsIn(TimeoutLine(0) + "[PG ID 0 PG GUID 0(default_pg) Rank 9] Received a dump signal. Last "
                                            "enqueued NCCL work: 89, last completed NCCL work: 89.\n")
                    .at(0)),
      HasSubstr("Rank 9 never entered"));
}

TEST(JobOutput, SuspectsNoRankOnNumbersOfAnotherGroupOrForWaiting) {
  const auto told = [](int rank, int enqueued, int completed) {
    return "[PG ID 0 PG GUID 0(default_pg) Rank " + std::to_string(rank) +
           "] Received a dump signal due to a collective timeout. Last enqueued NCCL work: " +
           std::to_string(enqueued) + ", last completed NCCL work: " + std::to_string(completed) + ".\n";
  };
  for (const std::string& output : {TimeoutLine(0, 9000) + TimeoutLine(7, 6000), TimeoutLine(0, 9000) + told(1, 57, 57),
                                    SeatLines() + TimeoutLine(0) + TimeoutLine(1) + TimeoutLine(3) + told(2, 90, 89)})
    EXPECT_THAT(MessageOf(FindingsIn(output).at(0)), Not(HasSubstr("Rank"))) << output;
  EXPECT_THAT(MessageOf(FindingsIn(TimeoutLine(0) + TimeoutLine(1, 90, "BROADCAST")).at(0)),
              HasSubstr("Ranks 0 and 1 called different collectives"));
}

TEST(JobOutput, LooksAtTheNodeWhenTheStallBegan) {
  const auto cause_with_link_down_at = [](int time_s) {
    const ScratchDir dir;
    Site site{.jobs = {{7, Node{}, 0, kHourS, "FAILED"}}};
    site.kernel_lines.emplace(time_s, IsoTime(time_s) + " gpu01 kernel: mlx5_core 0000:1a:00.0 ib0: Link down\n");
    WriteRecords(site, dir);
    dir.Write("slurm-7.out", TimeoutLine(0) + TimeoutLine(1));
    const Answer answer(dir);
    for (const nlohmann::json& finding : answer["findings"]) {
      if (finding.at("kind") == "job_failed") return finding.at("cause");
    }
    return nlohmann::json();
  };
  EXPECT_EQ(cause_with_link_down_at(kHourS - 600), "network");
  EXPECT_EQ(cause_with_link_down_at(600), "unknown");
}

TEST(JobOutput, CountsLostWorkFromTheLastCheckpoint) {
  // 250 steps of 6 s on 4 GPUs, and the last checkpoint at step 200.
  const DatedSteps steps = DatedSteps().Run(25, 6, 100);
  const nlohmann::json finding = FindingsIn(steps.text + kEcc, {{7, Node{}, 0, steps.time_s, "FAILED"}}).at(0);
  EXPECT_NEAR(finding.at("gpu_hours_lost").get<double>(), 4 * 300.0 / kHourS, 0.001);
  EXPECT_EQ(finding.at("basis"), "extrapolated");
}

TEST(JobOutput, PricesCheckpointsThatHoldTheJobUp) {
  // Each 100 steps take 600 s, and then 200 s to save. Nine of the ten saves lie between two lines.
  const DatedSteps steps = DatedSteps().Run(100, 6, 100, 200);
  const nlohmann::json finding = FindingsIn(steps.text, {{7, Node{}, 0, steps.time_s}}).at(0);
  EXPECT_THAT(MessageOf(finding), HasSubstr("every 100 steps to write a checkpoint"));
  EXPECT_NEAR(finding.at("gpu_hours_lost").get<double>(), 4 * 9 * 200.0 / kHourS, 0.01);
}

TEST(JobOutput, FindsTheHangThatATimeLimitHides) {
  const DatedSteps steps = DatedSteps().Run(60, 6);
  const std::string end =
      "slurmstepd: error: *** JOB 7 ON gpu01 CANCELLED AT 2026-03-02T04:00:00 DUE TO TIME LIMIT ***\n";
  const nlohmann::json finding = FindingsIn(steps.text + end, {{7, Node{}, 0, 4 * kHourS, "TIMEOUT"}}).at(0);
  EXPECT_THAT(MessageOf(finding), HasSubstr("logged no step for 3"));
  EXPECT_NEAR(finding.at("gpu_hours_lost").get<double>(), 12, 0.01);
}

TEST(JobOutput, NamesWhatChangedOnTheNodeWhenItSlowedInAnotherZone) {
  const ScratchDir dir;
  WriteSite({.until_s = 6 * kHourS,
             .step_s = kMinuteS,
             .plant =
                 [](Slot& slot) {
                   if (slot.Is(1, 2) && slot.time_s >= 2 * kHourS) slot.Overheat(0.25);
                 },
             .jobs = {{7, Node{}, 0, 6 * kHourS}}},
            dir);
  dir.Write("slurm-7.out", DatedSteps{.time_s = 5 * kHourS}.Run(120, 6).Run(180, 8).text);
  const Answer answer(dir);
  const nlohmann::json slow = answer.Only("slow_job");
  EXPECT_EQ(slow.at("cause"), "heat");
  EXPECT_EQ(slow.at("gpu"), 2);
  EXPECT_EQ(slow.at("first_seen"), IsoTime(2 * kHourS));
  EXPECT_NEAR(answer.Hours("slowed"), 4, 0.02);
  const std::string ticket = Answer(dir, {"--job", "7"})["job"].at("ticket");
  EXPECT_THAT(ticket,
              testing::AllOf(HasSubstr("since step 1,210"), HasSubstr("with the node"), HasSubstr("It lost 4")));
}

TEST(JobOutput, ATicketNamesTheException) {
  const ScratchDir dir;
  dir.Write("slurm-7.out", "KeyError: 'label'\n");
  const std::string ticket = Answer(dir, {"--job", "7"})["job"].at("ticket");
  EXPECT_THAT(ticket, HasSubstr("says \"KeyError: 'label'\"."));
}

TEST(JobOutput, ASlowSpellThatEndedIsOver) {
  const nlohmann::json slow = FindingsIn(DatedSteps().Run(50, 6).Run(20, 9).Run(80, 6).text).at(0);
  EXPECT_THAT(MessageOf(slow), HasSubstr("1.50 times as long from step 510 to 710"));
  EXPECT_EQ(slow.at("state"), "resolved");
}

TEST(JobOutput, FollowsInterleavedBars) {
  std::string output = "Map: 100%|#| 900000/900000 [09:00<00:00, 1666 examples/s]\n";
  for (int step = 2; step <= 60; ++step) {
    for (const int shown : {step, step - 1, step}) {
      const int minutes = shown + std::max(0, shown - 30);
      output += "\r 50%|#  | " + std::to_string(shown) + "/60 [" + std::to_string(minutes) + ":00<01:00, 60.0s/it]";
    }
  }
  EXPECT_THAT(MessageOf(FindingsIn(output).at(0)), HasSubstr("2.00 times as long since step 31"));
}

// A bar of `total` steps, of which each takes `step_s`, and `pause_s` more after every hundredth, with that message.
std::string Bar(const std::string& label, int total, int step_s, int pause_s = 0, const std::string& message = "") {
  std::string text;
  for (int step = 1, time_s = step_s; step <= total; ++step, time_s += step_s) {
    text += "\r" + label + " 50%|#  | " + std::to_string(step) + "/" + std::to_string(total) + " [" +
            std::to_string(time_s / 60) + ":" + std::to_string(time_s % 60) + "<01:00, 1.0s/it]";
    if (step % 100 != 0 || step == total) continue;
    time_s += pause_s;
    text += message + "\n";
  }
  return text + "\n";
}

TEST(JobOutput, AnEvaluationIsNoStall) {
  EXPECT_THAT(MessageOf(FindingsIn(Bar("", 900, 2, 60)).at(0)), HasSubstr("stalls for 60 s every 100 steps"));
  for (const std::string message : {"{'eval_runtime': 60.0}", "\nValidation: 10%|# | 3/30 [00:06<00:54, 2.0s/it]",
                                    "\n validation loss at iteration 100 | lm loss value: 2"})
    EXPECT_TRUE(FindingsIn(Bar("", 900, 2, 60, message)).empty()) << message;
  const std::string both = "{'eval_runtime': 20.0}\nSaving model checkpoint to out";
  EXPECT_THAT(MessageOf(FindingsIn(Bar("", 900, 2, 60, both)).at(0)), HasSubstr("40 s every 100 steps to write"));
}

TEST(JobOutput, OtherWorkAndLargerBatchesAreNoSlowdown) {
  EXPECT_TRUE(FindingsIn(Bar("Tokenizing:", 400, 1) + Bar("Epoch 0:", 400, 2) + Bar("Generating:", 400, 4)).empty());
  std::string nemo;
  for (int step = 1; step < 100; ++step) {
    nemo += "Training epoch 0, iteration " + std::to_string(step) + "/99 | global_batch_size: " +
            (step < 50 ? "32 | train_step_timing in s: 2\n" : "64 | train_step_timing in s: 4\n");
  }
  EXPECT_TRUE(FindingsIn(nemo).empty());
}

TEST(JobOutput, CountsStepsAcrossEpochs) {
  EXPECT_THAT(MessageOf(FindingsIn(Bar("Epoch 0:", 40, 30) + Bar("Epoch 1:", 40, 30) + Bar("Epoch 2:", 40, 45)).at(0)),
              HasSubstr("1.50 times as long since step 82"));
}

TEST(JobOutput, SeesACheckpointOnABarsOwnLine) {
  EXPECT_THAT(FindingsIn(Bar("", 250, 2, 0, "Saving model checkpoint to out") + kEcc).at(0).dump(),
              HasSubstr("last checkpoint was at step 200"));
}

TEST(JobOutput, CollectivesOfTwoGroupsAreNoMismatch) {
  const auto in_group = [](const std::string& group, int rank, const std::string& operation) {
    return TimeoutLine(rank, 90, operation) + "[rank" + std::to_string(rank) + "]:[PG ID 1 PG GUID " + group +
           " Rank " + std::to_string(rank) +
           "] failure detected by watchdog at work sequence id: 90 PG status: last enqueued work: 90, last completed "
           "work: 89\n";
  };
  EXPECT_EQ(FindingsIn(in_group("4", 0, "ALLREDUCE") + in_group("5", 1, "BROADCAST")).at(0).at("cause"), "unknown");
  EXPECT_EQ(FindingsIn(in_group("4", 0, "ALLREDUCE") + in_group("4", 1, "BROADCAST")).at(0).at("cause"), "program");
}

TEST(JobOutput, BlamesTheHostThatManyJobsInfinibandErrorsShare) {
  const ScratchDir dir;
  for (const std::string id : {"101", "102", "103"})
    dir.Write(
        "slurm-" + id + ".out",
        "gpu" + id +
            ":1:2 [0] net_ib.cc:1 NCCL WARN NET/IB : Got completion from peer 192.0.2.9<41> with error 12, opcode 0\n");
  dir.Write("slurm-104.out", "gpu09:1:1 [0] NCCL INFO NET/IB : Using [0]mlx5_0:1/IB; OOB ib0:192.0.2.9<0>\n");
  EXPECT_EQ(Answer(dir).Only("job_failed", "gpu09").at("job_ids").size(), 3);
}

// Each of 6 users runs a job on each of 8 nodes in each of 10 rounds, and one job in 13 fails by itself.
std::vector<nlohmann::json> AlarmsInRecords(const std::function<bool(int node, int user, int round)>& also_fails) {
  std::string sacct = "JobID|User|State|Start|End|NodeList|AllocTRES\n";
  for (int job = 0; job < 480; ++job) {
    const int node = job % 8;
    const int turn = job / 8;
    const int user = (turn + node) % 6;
    sacct += std::to_string(1000 + job) + "|u" + std::to_string(user) +
             (job % 13 == 0 || also_fails(node, user, turn / 6) ? "|FAILED|" : "|COMPLETED|") +
             IsoTime(turn * kHourS).substr(0, 19) + "|" + IsoTime(turn * kHourS + 600).substr(0, 19) + "|gpu0" +
             std::to_string(node) + "|gres/gpu=1\n";
  }
  const ScratchDir dir;
  dir.Write("sacct.txt", sacct);
  return Answer(dir).Alarms();
}

TEST(FailingNodes, NeedSeveralUsersAndOneNode) {
  const auto alarms = AlarmsInRecords([](int node, int, int round) { return node == 3 && round >= 8; });
  ASSERT_EQ(alarms.size(), 1);
  EXPECT_EQ(alarms[0].at("host"), "gpu03");
  EXPECT_EQ(alarms[0].at("state"), "active");
  EXPECT_EQ(AlarmsInRecords([](int node, int, int round) { return node == 3 && round < 2; }).at(0).at("state"),
            "resolved");
  EXPECT_THAT(AlarmsInRecords([](int node, int user, int) { return node == 3 && user == 1; }), testing::IsEmpty());
  EXPECT_THAT(AlarmsInRecords([](int, int, int round) { return round >= 8; }), testing::IsEmpty());
  EXPECT_THAT(AlarmsInRecords([](int, int, int) { return false; }), testing::IsEmpty());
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
  EXPECT_THAT(FindingsIn("HTTPError: token=abcdef123456 hf_abcdefghijklmnop https://me:hunter2abc@host/\n").dump(),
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
