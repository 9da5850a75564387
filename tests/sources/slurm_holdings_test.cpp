#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/error.h"
#include "base/text.h"
#include "sources/slurm/sacct.h"
#include "support/scratch_dir.h"

// All records here are synthetic.
namespace gputriage::sources {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Python's gzip and base64 of {"gpus": 2, "total_time": 3600, "nodes": {"g1": {"gpu_utilization": {"2": 90.5,
// "3": 9.5}}}}
constexpr const char* kJobstats =
    "JS1:H4sIAAAAAAACA6tWSi8oLVayUjDSUVAqyS9JzIkvycxNBQoYmxkYAMXy8lNSQfLVSumGEKqgNL60JDMnsyqxJDM/"
    "DyxmBCQtDfRMgeqNQUw901ogAACbwECDXAAAAA==";
constexpr const char* kAccountingHeader =
    "JobID|JobIDRaw|User|Account|Partition|State|Start|End|NodeList|AllocTRES|AdminComment\n";

TimeNs AtHour(double hours) { return 1772323200 * kNsPerSecond + FromSeconds(hours * 3600); }  // 2026-03-01

std::string Dump(std::string_view title, std::string_view state, std::string_view times, std::string_view nodes,
                 std::string_view tres, std::string_view detail) {
  return fmt::format(
      "JobId={}\n   UserId=ana(1001) GroupId=g(1) MCS_label=N/A\n   Account=vision QOS=normal\n   JobState={}\n   {}\n"
      "   Partition=gpu\n   ReqNodeList=(null) ExcNodeList=(null)\n   NodeList={}\n   NumNodes=1 NumCPUs=8\n"
      "   ReqTRES=gres/gpu=99\n   AllocTRES=cpu=8,{}\n     {}\n   MinCPUsNode=1\n   Comment=Nodes=g1 "
      "GRES=gpu(IDX:7)\n\n",
      title, state, times, nodes, tres, detail);
}

std::string PrologLine(std::string_view event, std::string_view clock, std::string_view rest) {
  return fmt::format("gputriage-job/1 {} time=2026-03-01T{}Z {} booted=1772000000\n", event, clock, rest);
}

class Holdings : public testing::Test {
 protected:
  void Merge(const std::vector<std::string>& texts) {
    std::vector<SacctExport> exports;
    for (const std::string& text : texts) {
      io::Input input("jobs", scratch.Write("jobs", text));
      exports.push_back(IsJobLines(text, {})       ? ReadJobLines(input)
                        : IsSacctJson(text, {})    ? ReadSacctJson(input)
                        : IsScontrolJobs(text, {}) ? ReadScontrolJobs(input)
                                                   : ReadSacct(input));
      skipped += input.Record().skipped;
    }
    table = MergeJobs(std::move(exports), {});
  }
  std::vector<std::string> Held(std::size_t job) const {
    std::vector<std::string> names;
    for (const HeldGpu& held : table.jobs.at(job).held_gpus)
      names.push_back(table.hosts[held.node] + ":" +
                      (held.gpu.index ? std::to_string(*held.gpu.index) : held.gpu.uuid));
    return names;
  }

  test::ScratchDir scratch;
  JobTable table;
  std::uint64_t skipped = 0;
};

TEST_F(Holdings, SacctGivesOwnersAndJobstatsGivesCards) {
  const std::string row = "|ana|=vision|gpu|COMPLETED|2026-03-01T00:00:00|2026-03-01T01:00:00|g1|gres/gpu=2|";
  const std::string summary = kJobstats;
  Merge({kAccountingHeader + ("7_1|9" + row) + summary + "\n10|10" + row + "JS1:Short\n11|11" + row +
         summary.substr(0, 60) + "\n"});
  ASSERT_EQ(table.jobs.size(), 3);
  const Allocation& job = table.jobs[0];
  EXPECT_THAT((std::vector{job.raw_id, job.user, job.account, job.partition}),
              ElementsAre("9", "ana", "=vision", "gpu"));
  EXPECT_THAT(Held(0), ElementsAre("g1:2", "g1:3"));
  EXPECT_EQ(job.mean_util_pct, 50);
  EXPECT_EQ(table.jobs[1].raw_id, "");
  EXPECT_THAT(Held(1), IsEmpty());
  EXPECT_THAT(Held(2), IsEmpty());
}

TEST_F(Holdings, JsonIsReadInEachVersionsSpelling) {
  const std::string shared = R"("allocation_nodes":1,"user":"ana","nodes":"g[1-2]","time":{"submission":1772323000,)"
                             R"("start":1772323200,"end":1772326800,"elapsed":3600},)"
                             R"("tres":{"allocated":[{"type":"gres","name":"gpu","count":8}]},)";
  Merge(
      {R"({"jobs":[{)" + shared +
       R"("job_id":9.0,"array":{"job_id":7,"task_id":0},"state":{"current":"FAILED"},)"
       R"("exit_code":{"status":"ERROR","return_code":1}},{)" +
       shared +
       R"("job_id":21,"array":{"job_id":0,"task_id":{"set":false,"number":0}},)"
       R"("het":{"job_id":20,"job_offset":{"set":true,"infinite":false,"number":1}},"state":{"current":["COMPLETED"]},)"
       R"("exit_code":{"status":["SUCCESS"],"return_code":{"set":true,"number":0}},"steps":[{"step":{"name":"py"},)"
       R"("state":["CANCELLED"],"time":{"start":{"set":true,"number":1772323200},"end":{"set":true,"number":1772325000}},)"
       R"("exit_code":{"status":["SIGNALED"],"signal":{"id":{"set":true,"number":9}}}}]},{"job_id":"x"}]})"});
  ASSERT_EQ(table.jobs.size(), 2);
  EXPECT_EQ(skipped, 1);
  EXPECT_EQ(table.jobs[0].id, "7_0");
  EXPECT_EQ(table.jobs[0].raw_id, "9");
  EXPECT_TRUE(table.jobs[0].nonzero_exit);
  const Allocation& job = table.jobs[1];
  EXPECT_EQ(job.id, "20+1");
  EXPECT_EQ(job.state, "COMPLETED");
  EXPECT_EQ(job.gpus, 8);
  EXPECT_EQ(job.end, AtHour(1));
  EXPECT_EQ(job.step_died, AtHour(0.5));
  EXPECT_FALSE(job.nonzero_exit);
}

TEST_F(Holdings, DumpsAloneGiveEachRunOnce) {
  const auto job = [](std::string_view id, std::string_view run_time) {
    return Dump(std::string(id) + " JobName=a UserId=x JobState=FAILED", "RUNNING",
                fmt::format("RunTime={} StartTime=2026-03-01T00:00:00 EndTime=2026-03-08T00:00:00", run_time), "g[1-3]",
                "gres/gpu=5",
                "Nodes=g[1-2] CPU_IDs=0 GRES=gpu:a100:2(IDX:0,3)\n Nodes=g3 GRES=nic:1(IDX:0),gpu(IDX:5)");
  };
  Merge({job("5", "01:00:00") + job("6", "01:00:00") + job("5", "02:00:00"), job("5", "03:00:00")});
  ASSERT_EQ(table.jobs.size(), 2);
  EXPECT_THAT(Held(0), ElementsAre("g1:0", "g1:3", "g2:0", "g2:3", "g3:5"));
  EXPECT_EQ(table.jobs[0].user, "ana");
  EXPECT_EQ(table.jobs[0].name, "a UserId=x JobState=FAILED");
  EXPECT_EQ(table.jobs[0].gpus, 5);
  EXPECT_EQ(table.jobs[0].end, std::nullopt);
  EXPECT_EQ(table.jobs[0].elapsed_s, 3 * 3600);
  EXPECT_EQ(table.jobs[1].end, AtHour(1));
}

TEST_F(Holdings, EachRunOfARequeuedTaskKeepsItsOwnCards) {
  const std::string uuid = "GPU-aaaaaaaa-0000-0000-0000-000000000001";
  Merge({std::string(kAccountingHeader) + "7_1|9||||REQUEUED|2026-03-01T00:00:00|2026-03-01T01:00:00|g1|gres/gpu=1|\n"
                                          "7_1|9||||COMPLETED|2026-03-01T01:03:00|2026-03-01T04:00:00|g1|gres/gpu=1|\n",
         Dump("9 ArrayJobId=7 ArrayTaskId=1 JobName=a", "RUNNING",
              "Restarts=0 RunTime=00:10:00 StartTime=2026-03-01T00:00:00", "g1", "gres/gpu=1",
              "Nodes=g1 GRES=gpu:1(IDX:4)"),
         PrologLine("end", "01:00:20", "node=g1 job=9 restarts=1 gpus=4") +
             PrologLine("start", "01:03:02", "node=g1 job=9 restarts=1 user=a%20b gpus=2 uuids=" + uuid) +
             PrologLine("end", "04:00:09", "node=g1 job=9 restarts=1 gpus=2")});
  ASSERT_EQ(table.jobs.size(), 2);
  EXPECT_THAT(Held(0), ElementsAre("g1:4"));
  EXPECT_THAT(Held(1), ElementsAre("g1:" + uuid));
  EXPECT_EQ(table.jobs[1].user, "a b");
  EXPECT_EQ(table.jobs[1].state, "COMPLETED");
  EXPECT_EQ(table.jobs[1].end, AtHour(4));
}

TEST_F(Holdings, AJobInLocalTimeIsNotCountedAgainForItsPrologsLine) {
  Merge({std::string(kAccountingHeader) + "9|9||||FAILED|2026-03-01T05:30:00|2026-03-01T06:00:00|g1|gres/gpu=1|\n",
         PrologLine("start", "00:00:01", "node=g1 job=9 gpus=2") +
             PrologLine("end", "00:30:04", "node=g1 job=9 gpus=2")});
  ASSERT_EQ(table.jobs.size(), 1);
  EXPECT_THAT(Held(0), ElementsAre("g1:2"));
}

TEST_F(Holdings, TasksWithoutRawIdsAreNotCountedAgainNorGuessed) {
  const std::string rest = "|RUNNING|2026-03-01T00:00:00|gres/gpu=1|";
  Merge({"JobID|State|Start|AllocTRES|NodeList\n7_1" + rest + "g1\n7_2" + rest + "g2\n7_3" + rest + "g2\n",
         PrologLine("start", "00:00:01", "node=g1 job=8 gpus=2") +
             PrologLine("start", "00:00:01", "node=g2 job=9 gpus=0")});
  ASSERT_EQ(table.jobs.size(), 3);
  EXPECT_THAT(Held(0), ElementsAre("g1:2"));
  EXPECT_THAT(Held(1), IsEmpty());
}

TEST_F(Holdings, PrologsAloneJoinTheirNodesAndEndAtACrash) {
  const std::string start = "job=9 restarts=0 gpus=0,1";
  Merge({PrologLine("start", "00:00:00", "node=g1 " + start) +
             "gputriage-job/1 start time=2026-03-01T03:00:00Z node=g1 job=11 booted=1772330400\n"
             "gputriage-job/1 start time=2026-03-01T03:00:00Z node=g1 job=12 gpus=0",
         PrologLine("start", "00:00:01", "node=g2 " + start)});
  ASSERT_EQ(table.jobs.size(), 2);
  EXPECT_EQ(skipped, 1);
  EXPECT_THAT(Held(0), ElementsAre("g1:0", "g1:1", "g2:0", "g2:1"));
  EXPECT_EQ(table.jobs[0].gpus, 4);
  EXPECT_EQ(table.jobs[0].end, AtHour(2));
  EXPECT_THROW(Merge({"gputriage-job/2 start\n"}), InputError);
}

TEST_F(Holdings, ShardsAndSlicesAreSharesOfACard) {
  const char* times = "RunTime=00:10:00 StartTime=2026-03-01T00:00:00";
  Merge({std::string(kAccountingHeader) + "1|1||||FAILED|2026-03-01T00:00:00|2026-03-01T01:00:00|g1|gres/shard=1|\n"
                                          "2|2||||FAILED|2026-03-01T00:00:00|2026-03-01T01:00:00|g2|gres/gpu=1|\n",
         Dump("3 JobName=a", "RUNNING", times, "g1", "gres/shard=2", "Nodes=g1 GRES=shard:2(0/4,2/4)") +
             Dump("2 JobName=a", "RUNNING", times, "g2", "gres/gpu=1", "Nodes=g2 GRES=gpu:2g.20gb:1(IDX:5)") +
             Dump("4 JobName=a", "RUNNING", times, "g2", "gres/gpu=1", "Nodes=g2 GRES=gpu:a100:1(IDX:7)")});
  ASSERT_EQ(table.jobs.size(), 4);
  EXPECT_EQ(table.jobs[0].gpus, 1);
  EXPECT_EQ(table.jobs[0].card_share, 0.25);
  EXPECT_DOUBLE_EQ(table.jobs[1].card_share, 2.0 / 7);
  EXPECT_EQ(table.jobs[2].card_share, 0.5);
  EXPECT_THAT(Held(2), ElementsAre("g1:1"));
  // With MIG, Slurm's numbers count slices.
  EXPECT_THAT(Held(1), IsEmpty());
  EXPECT_THAT(Held(3), IsEmpty());
}

}  // namespace
}  // namespace gputriage::sources
