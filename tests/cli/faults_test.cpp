#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "support/locations.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// Synthetic: two memory chains on one GPU, weeks apart, and five minutes of April.
constexpr std::string_view kLog =
    "2026-03-01T00:00:00+0000 n1 kernel: eth0: link up\n"
    "2026-03-02T10:00:00+0000 n1 kernel: NVRM: Xid (PCI:0000:07:00): 48, pid=11, name=first, Double bit error\n"
    "2026-03-02T10:00:01+0000 n1 kernel: NVRM: Xid (PCI:0000:07:00): 63, pid=11, name=first, Row remapped\n"
    "2026-03-02T10:00:02+0000 n1 kernel: NVRM: Xid (PCI:0000:07:00): 94, pid=11, name=first, Contained\n"
    "2026-03-20T10:00:00+0000 n1 kernel: NVRM: Xid (PCI:0000:07:00): 48, pid=22, name=second, Double bit error\n"
    "2026-03-20T10:00:01+0000 n1 kernel: NVRM: Xid (PCI:0000:07:00): 63, pid=22, name=second, Row remapped\n"
    "2026-04-01T00:05:00+0000 n1 kernel: eth0: link up\n";

TEST(FaultsCommand, CountsAChainOnceAndGivesMinutesNoRate) {
  const ScratchDir dir;
  const nlohmann::json result = RunJson({"faults", dir.Write("n1.log", kLog), "--fleet-gpus", "8"});
  const nlohmann::json& memory = result.at("by_category").at(0);
  EXPECT_EQ(memory.at("category"), "memory");
  EXPECT_EQ(memory.at("incidents").at("count"), 2);
  EXPECT_NEAR(result.at("by_month").at(0).at("system_mtbe_h").get<double>(), 31 * 24 / 2.0, 1e-6);
  EXPECT_TRUE(result.at("by_month").at(1).at("system_mtbe_h_ci95").is_null());
}

TEST(FaultsCommand, CountsTheJobsAndGpuHoursOfTheWindow) {
  const ScratchDir dir;
  const std::string jobs = dir.Write("jobs.txt",
                                     "JobID|State|Start|End|NodeList|AllocTRES\n"
                                     "1|RUNNING|2026-03-01T00:00:00|Unknown|n1|gres/gpu=8\n"
                                     "1|COMPLETED|2026-03-01T00:00:00|2026-03-02T00:00:00|n1|gres/gpu=8\n"
                                     "2|COMPLETED|2026-03-09T20:00:00|2026-03-10T03:00:00|n1|gres/gpu=2\n"
                                     "3|FAILED|2026-03-11T00:00:00|2026-03-11T01:00:00|n1|gres/gpu=4\n"
                                     "4|COMPLETED|2026-03-25T00:00:00|2026-03-26T00:00:00|n1|gres/gpu=8\n");
  const nlohmann::json result =
      RunJson({"faults", dir.Write("n1.log", kLog), jobs, "--since", "2026-03-10", "--until", "2026-03-21"});
  EXPECT_EQ(result.at("jobs").at("count"), 2);
  EXPECT_NEAR(result.at("jobs").at("gpu_hours").get<double>(), 2 * 3 + 4 * 1, 1e-9);
}

TEST(FaultsCommand, SpeaksPlainlyAndQuotesNoProcess) {
  const ScratchDir dir;
  const Outcome run =
      RunProgram({"faults", dir.Write("n1.log", kLog), "--fleet-gpus", "8", "--html", dir.Path("a.html")});
  // No error is left: 8 GPUs for 744.08 h, over the -ln 0.05 of a one-sided 95% bound.
  EXPECT_THAT(run.out, HasSubstr("over 1,987 h"));
  const std::string page = ReadFile(dir.Path("a.html"));
  EXPECT_THAT(page, HasSubstr("Double bit error"));
  EXPECT_THAT(page, Not(HasSubstr("pid=")));
  EXPECT_THAT(page, HasSubstr("Depends on the details"));
}

TEST(FaultsCommand, DoesNotSuggestTelemetryColumns) {
  const ScratchDir dir;
  dir.Write("a.csv", "colour,size\nred,3\n");
  const Outcome run = RunProgram({"faults", dir.Path()});
  EXPECT_NE(run.status, 0);
  EXPECT_THAT(run.err, Not(HasSubstr("--columns")));
}

std::string XidOn(const std::string& day) {
  return "2026-" + day + "T10:00:00+0000 n1 kernel: NVRM: Xid (PCI:0000:07:00): 79, GPU has fallen off the bus.\n";
}

TEST(FaultsCommand, AGpuThatKeptFailingIsNotDismissedWithoutAnInventory) {
  const ScratchDir dir;
  dir.Write("n1.log",
            XidOn("03-02") + XidOn("03-09") + XidOn("03-16") + "2026-04-01T00:05:00+0000 n1 kernel: eth0: link up\n");
  EXPECT_THAT(RunJson({"diagnose", dir.Path()})["findings"][0]["action"], HasSubstr("since it keeps failing"));
}

TEST(FaultsCommand, AFaultKeepsItsIdWhenTelemetryGivesTheIndex) {
  const ScratchDir dir;
  dir.Write("n1.log", XidOn("03-02"));
  dir.Write("n1.csv", "timestamp,index,pci.bus_id,power.draw\n2026-03-02T09:59:00Z,3,00000000:07:00.0,300\n");
  const auto finding = RunJson({"diagnose", dir.Path()})["findings"][0];
  EXPECT_EQ(finding["gpu"], 3);
  EXPECT_EQ(finding["id"], "fault/n1/0000:07:00");
}

TEST(FaultsCommand, TimeThatNoRecordReachesGivesNoFigure) {
  const ScratchDir dir;
  dir.Write("n1.log", XidOn("03-02") + XidOn("03-20"));
  std::string history = "node,start,end\n";
  for (const char day : {'1', '2', '3', '4', '5'})
    history += std::string("n1,2026-03-0") + day + " 10:00,2026-03-0" + day + " 11:00\n";
  dir.Write("outages.csv", history);
  const auto between = [&](const char* since, const char* until) {
    return RunJson(
        {"faults", dir.Path(), "--fleet-nodes", "4", "--fleet-gpus", "32", "--since", since, "--until", until});
  };
  const auto later = between("2026-04-01", "2026-07-01");
  EXPECT_TRUE(later["nodes"]["availability"].is_null());
  EXPECT_THAT(later["warnings"].dump(), HasSubstr("No line of the kernel logs"));
  const auto quarter = between("2026-01-01", "2026-04-01");
  EXPECT_THAT(quarter["warnings"].dump(), HasSubstr("events run only from 2026-03-01"));
  EXPECT_TRUE(quarter["by_month"][0]["gpu_mtbe_h_ci95"].is_null());
  EXPECT_EQ(quarter["by_month"][2]["gpu_mtbe_h"], 32 * 31 * 24 / 2);
  EXPECT_THAT(between("2026-03-01", "2026-03-06")["warnings"].dump(), Not(HasSubstr("events run only")));
}

TEST(FaultsCommand, WarnsOfAFleetSmallerThanItsInventory) {
  const ScratchDir dir;
  dir.Write("n1.log", XidOn("03-02"));
  dir.Write("inventory.csv", "node,gpus\nn[1-4],8\n");
  EXPECT_THAT(RunProgram({"faults", dir.Path(), "--fleet-gpus", "8"}).err, HasSubstr("the inventory lists 32"));
}

TEST(FaultsCommand, AnOldFaultIsNotDismissedWhileAGpuIsMissing) {
  const ScratchDir dir;
  dir.Write("n1.log",
            "2026-03-02T10:00:00+0000 n1 kernel: NVRM: Xid (PCI:0000:07:00): 79, GPU has fallen off the bus.\n"
            "2026-04-01T00:05:00+0000 n1 kernel: eth0: link up\n");
  EXPECT_THAT(RunJson({"diagnose", dir.Path()}).dump(), HasSubstr("replace it if this comes back"));
  std::string table = "timestamp,host,index,name,temperature.gpu,power.draw\n";
  for (int minute = 10; minute < 20; ++minute) {
    for (int gpu = 1; gpu < 32; ++gpu) {
      table += "2026-04-01T00:" + std::to_string(minute) + ":00Z,n" + std::to_string(1 + gpu / 8) + "," +
               std::to_string(gpu % 8) + ",NVIDIA H100," + std::to_string(40 + minute) + ",300\n";
    }
  }
  dir.Write("gpus.csv", table);
  const std::string report = RunJson({"diagnose", dir.Path()}).dump();
  EXPECT_THAT(report, HasSubstr("It has not come back"));
  EXPECT_THAT(report, Not(HasSubstr("replace it if this comes back")));
}

}  // namespace
}  // namespace gputriage::test
