// Who held which GPU, where sources seem to disagree. All inputs are synthetic.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "diagnose/site/answer.h"
#include "support/program.h"

namespace gputriage::test::site {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr int kFaultS = 3 * kHourS;

class Holders : public testing::Test {
 protected:
  void Sacct(int id, int start_s, int end_s, int gpus, const std::string& state = "COMPLETED",
             const std::string& nodes = "gpu01") {
    sacct_ += fmt::format("{0}|user{0}|{1}|{2}|{3}|{4}|gres/gpu={5}\n", id, state, IsoTime(start_s), IsoTime(end_s),
                          nodes, gpus);
    dir.Write("sacct.txt", "JobID|User|State|Start|End|NodeList|AllocTRES\n" + sacct_);
  }
  void Prolog(int id, int start_s, const std::string& gpus) {
    prologs_ +=
        fmt::format("gputriage-job/1 start time={} node=gpu01 job={} {} booted=1\n", IsoTime(start_s), id, gpus);
    dir.Write("jobs.log", prologs_);
  }
  void Scontrol(int id, int start_s, const std::string& gres) {
    dumps_ += fmt::format(
        "JobId={} JobName=a UserId=u(1) GroupId=g(1) JobState=RUNNING RunTime=00:01:00 StartTime={} NodeList=gpu01 "
        "NumNodes=1 AllocTRES=gres/gpu=1 Nodes=gpu01 GRES={} MinCPUsNode=1\n",
        id, IsoTime(start_s), gres);
    dir.Write("scontrol.txt", dumps_);
  }
  // Two GPUs, each with the labels that `labels` gives it.
  void Exporter(const std::function<std::string(int gpu)>& labels) {
    std::string text;
    for (int time_s = 0; time_s <= 4 * kHourS; time_s += 5 * kMinuteS) {
      for (const int gpu : {0, 1}) {
        text += fmt::format(
            "DCGM_FI_DEV_GPU_UTIL{{gpu=\"{}\",UUID=\"{}\",pci_bus_id=\"00000000:{:02X}:00.0\",Hostname=\"gpu01\",{}}} "
            "{} {}000\n",
            gpu, CardUuid(100 + gpu), 0x19 + 0x11 * gpu, labels(gpu), 90 + time_s % 7, 1'772'409'600 + time_s);
      }
    }
    dir.Write("dcgm.prom", text);
  }
  // GPU 1 fails. Job 1 fails after 2 s, and job 2 after `delay_s`.
  void PlantFault(int delay_s, const std::string& state = "FAILED") {
    Site site{.until_s = 4 * kHourS};
    site.LogXid(kFaultS, Node{}, 1, 101, 48);
    WriteRecords(site, dir);
    Sacct(1, 0, kFaultS + 2, 1, "FAILED");
    Sacct(2, kHourS, kFaultS + delay_s, 1, state);
  }
  void ExpectBlamed(const std::vector<std::string>& ids) const {
    const nlohmann::json study = RunJson({"faults", dir.Path()});
    EXPECT_EQ(study.at("jobs").at("blamed_ids"), nlohmann::json(ids));
    EXPECT_THAT(study.at("warnings").dump(), Not(HasSubstr("failed together")));
    EXPECT_EQ(Answer(dir).Only("gpu_fault").at("job_ids"), nlohmann::json(ids));
  }
  // Each job works on its GPU from its start to its end.
  void Telemetry(const std::vector<std::array<int, 3>>& gpu_start_end) {
    Site site{.until_s = 4 * kHourS, .step_s = kMinuteS};
    site.plant = [&](Slot& slot) {
      const auto works = [&](const auto& use) { return slot.index == use[0] && slot.During(use[1], use[2]); };
      if (std::ranges::none_of(gpu_start_end, works)) slot.Free();
    };
    WriteSite(site, dir);
  }
  std::map<std::string, double> HoursBy(const std::string& by, const char* line = "total") const {
    std::map<std::string, double> hours;
    const nlohmann::json usage = RunJson({"usage", dir.Path(), "--by", by});
    for (const nlohmann::json& group : usage.at("groups")) {
      if (!group.at("name").is_null()) hours[group.at("name")] = group.at("gpu_hours").at(line);
    }
    return hours;
  }
  void Pods(const std::vector<std::pair<std::string, std::string>>& name_node, int gpus) {
    std::string items;
    for (const auto& [name, node] : name_node) {
      items += fmt::format(
          R"({{"apiVersion":"v1","kind":"Pod","metadata":{{"namespace":"hpc","name":"{0}","uid":"{0}"}},"spec":{{)"
          R"("nodeName":"{1}","containers":[{{"resources":{{"limits":{{"nvidia.com/gpu":"{2}"}}}}}}]}},)"
          R"("status":{{"startTime":"{3}","phase":"Running"}}}},)"
          R"({{"apiVersion":"v1","kind":"Node","metadata":{{"name":"{1}"}},"spec":{{}},"status":{{"capacity":)"
          R"({{"nvidia.com/gpu":"4"}},"conditions":[{{"type":"Ready","status":"True","lastHeartbeatTime":"{4}"}}]}}}},)",
          name, node, gpus, IsoTime(0), IsoTime(4 * kHourS));
    }
    items.pop_back();
    dir.Write("pods.json", R"({"apiVersion":"v1","items":[)" + items + R"(],"kind":"List"})");
  }

  ScratchDir dir;

 private:
  std::string sacct_;
  std::string prologs_;
  std::string dumps_;
};

TEST_F(Holders, WithoutEvidenceTheNearestIsBlamedAndTheOtherNamed) {
  PlantFault(15);
  const nlohmann::json study = RunJson({"faults", dir.Path()});
  EXPECT_THAT(study.at("jobs").at("blamed_ids"), ElementsAre("1"));
  EXPECT_THAT(study.at("warnings").dump(), HasSubstr("Job 1 (or 2)"));
}

TEST_F(Holders, APrologClearsTheNeighbour) {
  PlantFault(15);
  Prolog(1, 0, "gpus=0 uuids=" + CardUuid(100));
  ExpectBlamed({"2"});
}

TEST_F(Holders, TheHolderIsBlamedAlsoAfterAHang) {
  PlantFault(10 * kMinuteS);
  Prolog(2, kHourS, "gpus=1 uuids=" + CardUuid(101));
  ExpectBlamed({"2"});
}

TEST_F(Holders, NobodyIsBlamedWhereTheHolderLivedOn) {
  PlantFault(kHourS, "COMPLETED");
  Prolog(2, kHourS, "gpus=1 uuids=" + CardUuid(101));
  ExpectBlamed({});
}

TEST_F(Holders, AnInventoryJoinsSlurmsNumberWithTheAddress) {
  PlantFault(15);
  Scontrol(2, kHourS, "gpu:1(IDX:1)");
  dir.Write("inventory.csv", "node,index,pci\ngpu01,0,0000:19:00.0\ngpu01,1,0000:2a:00.0\n");
  ExpectBlamed({"2"});
}

TEST_F(Holders, TelemetryJoinsThemToo) {
  PlantFault(15);
  Scontrol(2, kHourS, "gpu:1(IDX:1)");
  Exporter([](int) { return "modelName=\"H100\""; });
  ExpectBlamed({"2"});
}

TEST_F(Holders, LabelsDecideTheBlame) {
  PlantFault(15);
  Exporter([](int gpu) { return fmt::format("hpc_job=\"{}\"", gpu + 1); });
  ExpectBlamed({"2"});
}

TEST_F(Holders, TheLoadDecidesTheBlameWhereNoRecordDoes) {
  PlantFault(15);
  Telemetry({{0, 0, kFaultS}, {1, kHourS, kFaultS}});
  ExpectBlamed({"2"});
}

TEST_F(Holders, AKilledJobLosesAlsoTheGpuThatTheTelemetryNeverShows) {
  for (const int peers : {0, 2}) {
    const ScratchDir files;
    Site site{.since_s = 6 * kHourS, .until_s = 8 * kHourS, .jobs = {{7, Node{}, 0, kFaultS, "NODE_FAIL"}}};
    for (int i = 0; i < peers; ++i) site.nodes.push_back({2 + i});
    site.plant = [](Slot& slot) { slot.Is(1, 3) ? slot.Vanish() : slot.Free(); };
    site.LogXid(kFaultS, Node{}, 3, 103, 79);
    WriteSite(site, files);
    const Answer answer(files);
    EXPECT_NEAR(answer.Only("gpu_fault").at("gpu_hours_lost").get<double>() - answer.Hours("down"), 4 * 3, 0.01)
        << peers;
  }
}

TEST_F(Holders, NumbersThatTheLoadContradictsAreSetAside) {
  Sacct(1, kHourS, 3 * kHourS, 1);
  Scontrol(1, kHourS, "gpu:1(IDX:0)");
  Telemetry({{2, kHourS, 3 * kHourS}});
  EXPECT_NEAR(HoursBy("job", "working")["1"], 2, 0.02);
  EXPECT_THAT(Answer(dir).Alarms(), IsEmpty());
}

TEST_F(Holders, AnIdleJobKeepsItsNumber) {
  Sacct(1, kHourS, 3 * kHourS, 1);
  Scontrol(1, kHourS, "gpu:1(IDX:0)");
  Telemetry({{2, 0, 4 * kHourS}});
  EXPECT_NEAR(HoursBy("job", "idle")["1"], 2, 0.02);
}

// GPUs 0 and 2 have each other's device files.
std::string ListingWithMinors() {
  std::string xml = "<nvidia_smi_log><timestamp>Mon Mar  2 00:00:00 2026</timestamp><attached_gpus>4</attached_gpus>\n";
  for (const int gpu : {0, 1, 2, 3}) {
    xml += fmt::format(
        "<gpu id=\"00000000:{:02X}:00.0\"><uuid>{}</uuid>\n<minor_number>{}</minor_number>"
        "<temperature><gpu_temp>40 C</gpu_temp></temperature></gpu>\n",
        0x19 + 0x11 * gpu, CardUuid(100 + gpu), gpu % 2 == 0 ? 2 - gpu : gpu);
  }
  return xml + "</nvidia_smi_log>\n";
}

TEST_F(Holders, OneJobShowsWhetherNumbersAreMinorsOrIndexes) {
  dir.Write("gpu01.xml", ListingWithMinors());
  Sacct(1, 0, 4 * kHourS, 1);  // it is idle, so its own load says nothing
  Scontrol(1, 0, "gpu:1(IDX:2)");
  Sacct(2, kHourS, 3 * kHourS, 1);
  Scontrol(2, kHourS, "gpu:1(IDX:0)");
  for (const int gpu : {2, 0}) {
    Telemetry({{gpu, kHourS, 3 * kHourS}});
    EXPECT_NEAR(HoursBy("job", "working")["2"], 2, 0.02);
    EXPECT_NEAR(HoursBy("job", "idle")["1"], 4, 0.02);
    EXPECT_EQ(Answer(dir)["assumptions"].dump().find("device files") != std::string::npos, gpu == 2);
  }
}

TEST_F(Holders, NobodyIsCalledIdleWhereTheNumbersMayBeEither) {
  dir.Write("gpu01.xml", ListingWithMinors());
  for (const int id : {1, 2}) {
    Sacct(id, 0, 4 * kHourS, 1);
    Scontrol(id, 0, id == 1 ? "gpu:1(IDX:0)" : "gpu:1(IDX:2)");
  }
  Telemetry({{2, 0, 5 * kHourS}});
  const Answer answer(dir);
  EXPECT_THAT(answer.Alarms(), IsEmpty());
  EXPECT_THAT(answer["warnings"].dump(), HasSubstr("another order"));
}

TEST_F(Holders, ADeviceLabelCastsDoubtOnlyWhereItIsNotTheIndex) {
  Sacct(1, 0, 4 * kHourS, 1);
  Scontrol(1, 0, "gpu:1(IDX:0)");
  for (const bool is_swapped : {false, true}) {
    Exporter([&](int gpu) { return fmt::format(R"(device="nvidia{}")", is_swapped ? 1 - gpu : gpu); });
    EXPECT_EQ(Answer(dir)["warnings"].dump().find("another order") != std::string::npos, is_swapped);
  }
}

TEST_F(Holders, LabelsThatNameOnlySlurmsPodLeaveTheHoursToTheJob) {
  Sacct(1, kHourS, 3 * kHourS, 2);
  Exporter([](int) { return R"(namespace="hpc",pod="worker-0")"; });
  EXPECT_EQ(HoursBy("job"), (std::map<std::string, double>{{"1", 4}}));
}

TEST_F(Holders, ASliceWithoutATypeGetsNoHours) {
  Sacct(1, 0, kHourS, 1);
  Sacct(2, 0, kHourS, 2, "COMPLETED", "gpu02");
  Prolog(1, 0, "gpus=5 uuids=MIG");
  EXPECT_EQ(HoursBy("job"), (std::map<std::string, double>{{"2", 2}}));
  EXPECT_THAT(Answer(dir)["warnings"].dump(), HasSubstr("MIG slices of 1 job"));
}

TEST_F(Holders, SevenJobsOnOneCardHoldSlices) {
  for (int id = 1; id <= 7; ++id) Sacct(id, 0, kHourS, 1);
  Sacct(8, 0, kHourS, 2, "COMPLETED", "gpu02");
  dir.Write("inventory.csv", "node,gpus\ngpu01,1\ngpu02,2\n");
  EXPECT_EQ(HoursBy("job"), (std::map<std::string, double>{{"8", 2}}));
  EXPECT_THAT(Answer(dir)["warnings"].dump(), HasSubstr("more GPUs than it has cards"));
}

TEST_F(Holders, LabelsSizeASlice) {
  Sacct(1, 0, 4 * kHourS, 1);
  Exporter([](int gpu) { return fmt::format(R"(GPU_I_ID="1",GPU_I_PROFILE="3g.40gb",hpc_job="{}")", gpu + 1); });
  EXPECT_NEAR(Answer(dir).JobRun(1).at("gpu_hours").get<double>(), 4 * 3.0 / 7, 0.01);
}

TEST_F(Holders, SlurmsPodsHoldNothingThemselves) {
  Pods({{"slurm-worker-gpu-0", "gpu01"}, {"slurm-worker-gpu-1", "gpu02"}}, 4);
  for (const char* node : {"gpu01", "slurm-worker-gpu-0", "gpu-0"}) {
    SCOPED_TRACE(node);
    dir.Write("sacct.txt",
              fmt::format("JobID|User|State|Start|End|NodeList|AllocTRES\n1|ada|COMPLETED|{}|{}|{}|gres/gpu=2\n",
                          IsoTime(kHourS), IsoTime(3 * kHourS), node));
    Telemetry({{0, kHourS, 3 * kHourS}, {1, kHourS, 3 * kHourS}});
    EXPECT_EQ(HoursBy("job"), (std::map<std::string, double>{{"1", 4}}));
    const Answer answer(dir);
    EXPECT_NEAR(answer.Hours("total"), 8 * 4, 0.01);
    EXPECT_NEAR(answer.Hours("working"), 4, 0.01);
    EXPECT_THAT(answer.Alarms(), IsEmpty());
  }
}

TEST_F(Holders, APodBesideSlurmKeepsItsGpus) {
  Pods({{"chat-0", "gpu01"}}, 2);
  Sacct(1, kHourS, 3 * kHourS, 2);
  EXPECT_EQ(HoursBy("job"), (std::map<std::string, double>{{"1", 4}, {"hpc/chat-0", 8}}));
}

TEST_F(Holders, AJobInTextAndInJsonCountsOnce) {
  // An array's task at 02:00 UTC, in a zone that is five hours ahead. Only the text has job 30.
  dir.Write(
      "sacct.json",
      R"({"jobs":[{"allocation_nodes":1,"job_id":21,"array":{"job_id":20,"task_id":1},"user":"ada","nodes":"gpu01",)"
      R"("state":{"current":"COMPLETED"},"time":{"submission":1772416700,"start":1772416800,"end":1772420400,)"
      R"("elapsed":3600},"tres":{"allocated":[{"type":"gres","name":"gpu","count":2}]}}]})");
  for (const auto& [column, id] : {std::pair("JobID", "20_1"), std::pair("JobIDRaw", "21")}) {
    for (const int hours : {0, 5}) {
      const auto local = [&](int time_s) { return IsoTime(time_s + hours * kHourS).substr(0, 19); };
      dir.Write("sacct.txt", fmt::format("{}|State|Submit|Start|End|NodeList|AllocTRES\n"
                                         "{}|COMPLETED|{}|{}|{}|gpu01|gres/gpu=2\n"
                                         "30|COMPLETED|{}|{}|{}|gpu01|gres/gpu=1\n",
                                         column, id, local(2 * kHourS - 100), local(2 * kHourS), local(3 * kHourS),
                                         local(3 * kHourS), local(3 * kHourS), local(4 * kHourS)));
      EXPECT_EQ(HoursBy("job"), (std::map<std::string, double>{{"20_1", 2}, {"30", 1}})) << column << hours;
      EXPECT_NEAR(Answer(dir).Hours("total"), 2 * 2, 0.01) << column << hours;
    }
  }
}

TEST_F(Holders, RunsOfARequeuedJobInTwoExportsStayApart) {
  Sacct(1, 0, kHourS, 1, "REQUEUED");
  dir.Write("later.txt", fmt::format("JobID|State|Start|End|NodeList|AllocTRES\n1|COMPLETED|{}|{}|gpu01|gres/gpu=1\n",
                                     IsoTime(2 * kHourS), IsoTime(3 * kHourS)));
  EXPECT_NEAR(HoursBy("job")["1"], 2, 0.01);
}

}  // namespace
}  // namespace gputriage::test::site
