#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/random.h"
#include "base/time.h"
#include "support/locations.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::faults {
namespace {

using nlohmann::json;
using testing::ElementsAre;

constexpr TimeNs kStartS = 1672531200;  // 2023-01-01
constexpr int kDayS = 86400;

std::string Stamp(double second) { return FormatIsoTime(kStartS * kNsPerSecond + FromSeconds(second)); }

// A synthetic cluster's logs.
class Study : public testing::Test {
 protected:
  void Line(double second, const std::string& host, const std::string& text) {
    lines_.emplace(second, fmt::format("{} {} kernel: {}\n", Stamp(second), host, text));
  }
  void Xid(double second, const std::string& host, int gpu, int code,
           const std::string& text = "pid=1, name=x, fault") {
    Line(second, host, fmt::format("NVRM: Xid (PCI:0000:{:02x}:00): {}, {}", gpu + 16, code, text));
  }
  void Job(int id, const std::string& nodes, int gpus, int start_s, int end_s, const std::string& state) {
    jobs_ +=
        fmt::format("{}|{}|{}|{}|{}|{}|cpu=1{}\n", id, state, Stamp(start_s).substr(0, 19), Stamp(end_s).substr(0, 19),
                    end_s - start_s, nodes, gpus > 0 ? fmt::format(",gres/gpu={}", gpus) : "");
  }
  json Run(std::vector<std::string> flags = {}) {
    std::string log;
    for (const auto& [second, line] : lines_) log += line;
    dir_.Write("syslog", log);
    if (!jobs_.empty()) dir_.Write("sacct.txt", "JobID|State|Start|End|ElapsedRaw|NodeList|AllocTRES\n" + jobs_);
    flags.insert(flags.begin(), {"faults", dir_.Path()});
    return test::RunJson(flags);
  }
  const test::ScratchDir& Dir() const { return dir_; }

 private:
  test::ScratchDir dir_;
  std::multimap<double, std::string> lines_;
  std::string jobs_;
};

json Where(const json& rows, const json& wanted) {
  for (const json& row : rows) {
    json merged = row;
    merged.update(wanted);
    if (merged == row) return row;
  }
  throw std::runtime_error("no row with " + wanted.dump());
}

TEST_F(Study, LinesBecomeErrorsAndErrorsIncidents) {
  for (const int second : {0, 4, 8, 14}) Xid(second, "n1", 0, 13);
  Xid(1000, "n1", 1, 48);
  Xid(1000.03, "n1", 1, 63);
  Xid(1000.04, "n1", 1, 94);
  Xid(1001, "n1", 2, 45);
  for (int i = 0; i < 5; ++i) Xid(5000 + 45 * i, "n2", 0, 119);
  Xid(90000, "n3", 0, 999);
  json result = Run();
  EXPECT_EQ(result["xid_messages"], 14);
  EXPECT_EQ(result["xid_errors"], 12);
  EXPECT_EQ(Where(result["by_code"], {{"code", 13}})["max_persistence_s"], 8);
  ASSERT_EQ(result["incidents"].size(), 4);
  EXPECT_EQ(result["incidents"][0]["origin"], "user");
  EXPECT_THAT(result["incidents"][1]["chain"], ElementsAre("Xid 48", "Xid 63", "Xid 94", "Xid 45"));
  EXPECT_EQ(result["incidents"][2]["action"], "reset_gpu");
  EXPECT_EQ(result["incidents"][3]["origin"], "unknown");
  EXPECT_EQ(result["failures"]["count"], 2);
  EXPECT_EQ(result["failure_errors"]["count"], 8);
  EXPECT_TRUE(result["failures"]["gpu_mtbe_h"].is_null()) << "the GPUs in the log are not the fleet";
  EXPECT_EQ(result["memory_recovery"]["recovered_share"], 1);
  EXPECT_EQ(Where(result["propagation"], {{"from", "Xid 48"}, {"to", "Xid 45"}})["same_gpu"], false);
  EXPECT_EQ(Run({"--coalesce", "1m"})["xid_errors"], 7);
}

// The Delta cluster: 448 A100s with 34 uncorrectable errors in 895.75 days, and 608 H100s with 24 in the last 146.
TEST_F(Study, ReproducesThePapersRates) {
  constexpr double kEndS = 895.75 * kDayS;
  std::string inventory = "host,gpus,model,since\n";
  for (int i = 0; i < 112; ++i) inventory += fmt::format("a{},4,A100 40GB,\n", i);
  for (int i = 0; i < 152; ++i) inventory += fmt::format("h{},4,H100 96GB,{}\n", i, Stamp(kEndS - 146 * kDayS));
  Dir().Write("inventory.csv", inventory);
  for (int i = 0; i < 34; ++i) Xid(i * 26 * kDayS + 9, fmt::format("a{}", i), 0, 48);
  for (int i = 0; i < 24; ++i) Xid(kEndS - i * 6 * kDayS - 9, fmt::format("h{}", i), 0, 48);
  json result = Run({"--since", Stamp(0), "--until", Stamp(kEndS)});
  json a100 = Where(result["by_group"], {{"group", "A100 40GB"}, {"errors_of", "Xid 48"}});
  json h100 = Where(result["by_group"], {{"group", "H100 96GB"}, {"errors_of", "Xid 48"}});
  EXPECT_NEAR(a100["gpu_mtbe_h"], 283271, 5);
  EXPECT_NEAR(h100["gpu_mtbe_h"], 88768, 0.5);
  EXPECT_NEAR(h100["gb_mtbe_h"], 8.5e6, 0.05e6);
  EXPECT_NEAR(h100["rate_ratio"], 3.2, 0.01);
  // Garwood's limits for a count of 24 are 15.377 and 35.710.
  EXPECT_NEAR(h100["gpu_mtbe_h_ci95"][0], 88768 * 24 / 35.710, 5);
  EXPECT_NEAR(h100["gpu_mtbe_h_ci95"][1], 88768 * 24 / 15.377, 5);
  EXPECT_GT(h100["rate_ratio_ci95"][0], 1.5);
  EXPECT_LT(h100["rate_ratio_ci95"][1], 6);
  EXPECT_EQ(result["by_month"].size(), 30);
  EXPECT_EQ(result["fleet"]["silent_hosts"].size(), 264 - 58);
  EXPECT_THAT(result["repeat_offenders"], testing::IsEmpty());
}

TEST_F(Study, NoErrorGivesABound) {
  for (int hour = 0; hour <= 100; ++hour) Line(hour * 3600, "n1", "eth0: link up");
  json result = Run({"--fleet-gpus", "30", "--fleet-nodes", "4"});
  EXPECT_TRUE(result["failures"]["gpu_mtbe_h"].is_null());
  EXPECT_NEAR(result["failures"]["gpu_mtbe_h_ci95"][0], 3000 / -std::log(0.05), 0.01);
  EXPECT_NEAR(result["fleet"]["coverage"], 0.25, 1e-9);
}

TEST_F(Study, AWindowLongerThanTheLogsIsSaidSoAndAgesNoFault) {
  for (int hour = 0; hour <= 9 * 24; ++hour) Line(hour * 3600, "n1", "eth0: link up");
  Xid(9 * kDayS - 600, "n1", 0, 79);
  const json result = Run({"--since", "2023-01-01", "--until", "2023-04-01"});
  EXPECT_EQ(result["findings"][0]["severity"], "critical");
  const auto text = [&](const std::string& until) {
    return test::RunProgram({"faults", Dir().Path(), "--since", "2023-01-01", "--until", until}).out;
  };
  EXPECT_THAT(text("2023-04-01"), testing::ContainsRegex("is\\s10%\\sof\\sthat"));  // 9 days of 90
  EXPECT_THAT(text("2023-01-10"), testing::Not(testing::HasSubstr("run only")));
}

TEST_F(Study, BlamesTheKilledAndSparesTheirNeighbours) {
  Xid(7200, "n1.example.org", 0, 48);
  Job(1, "n[1-2]", 4, 0, 7205, "FAILED");      // killed
  Job(2, "n1", 1, 0, 9000, "COMPLETED");       // lived on
  Job(3, "n1", 1, 0, 7500, "FAILED");          // failed later, on a shared node
  Job(4, "n1", 1, 0, 7100, "FAILED");          // failed before
  Job(5, "n1", 0, 0, 7201, "FAILED");          // had no GPU
  Job(6, "n1", 1, 0, 7202, "CANCELLED by 7");  // was cancelled
  Job(7, "n3", 8, 0, 7204, "FAILED");          // elsewhere
  Job(8, "n1", 1, 0, 7218, "FAILED");          // one GPU is held by one job
  Xid(7200, "n4", 0, 119);
  Job(9, "n4", 8, 3600, 7800, "FAILED");  // hung until NCCL gave up
  Xid(7200, "n5", 0, 13);
  Job(10, "n5", 8, 0, 7201, "FAILED");  // its own bug
  Xid(7200, "n6", 0, 79);
  Job(11, "n6", 1, 0, 7500, "NODE_FAIL");
  Job(12, "n6", 1, 0, 7500, "NODE_FAIL");
  json jobs = Run()["jobs"];
  EXPECT_THAT(jobs["blamed_ids"], testing::UnorderedElementsAre("1", "9", "11", "12"));
  EXPECT_NEAR(jobs["gpu_hours_lost"], (4 * 7205 + 8 * 4200 + 2 * 7500) / 3600.0, 1e-9);
  EXPECT_EQ(Where(jobs["by_code"], {{"code", 48}})["failure_probability"], 2.0 / 5);
  EXPECT_NEAR(Run({"--checkpoint-interval", "1h"})["jobs"]["gpu_hours_lost"], (4 + 8 + 2) * 0.5, 1e-9);
}

TEST_F(Study, CorrectsJobsInAnotherZoneUnlessItIsGiven) {
  constexpr int kIndiaS = 19800;
  for (int i = 1; i <= 4; ++i) {
    Xid(i * 200'003, fmt::format("n{}", i), 0, 48);
    Job(i, fmt::format("n{}", i), 8, i * 200'003 + kIndiaS - 7200, i * 200'003 + kIndiaS + 5, "FAILED");
  }
  json result = Run();
  EXPECT_THAT(result["assumptions"].dump(), testing::HasSubstr("+05:30 and shifted 5.5 h earlier"));
  EXPECT_EQ(result["jobs"]["blamed_ids"].size(), 4);

  result = Run({"--timezone", "sacct*=Asia/Tokyo"});
  EXPECT_THAT(result["warnings"].dump(), testing::HasSubstr("job records 3.5 h behind the kernel logs"));
  EXPECT_EQ(Where(result["checks"], {{"name", "killed_jobs"}})["status"], "not_checked");
  EXPECT_TRUE(result["jobs"]["gpu_hours_lost"].is_null());

  result = Run({"--timezone", "sacct*=Asia/Kolkata"});
  EXPECT_THAT(result.dump(), testing::Not(testing::ContainsRegex("disagree|shifted")));
  EXPECT_EQ(result["jobs"]["blamed_ids"].size(), 4);
}

TEST_F(Study, ChanceAndTimetablesAreNoZone) {
  Random random(1);
  for (int i = 0; i < 2000; ++i) {
    const int failed_s = static_cast<int>(random.Uniform(600, 30 * kDayS));
    Job(i, fmt::format("n{}", i % 4), 1, failed_s - 300, failed_s, "FAILED");
    Xid(random.Uniform(0, 30 * kDayS), fmt::format("n{}", i % 4), 0, 13);
  }
  EXPECT_THAT(Run().dump(), testing::Not(testing::ContainsRegex("disagree|shifted")));
  for (int hour = 1; hour < 300; ++hour) {
    Xid(hour * 3600, "cron", 0, 13);
    Job(5000 + hour, "cron", 1, hour * 3600 + 600, hour * 3600 + 905, "FAILED");
  }
  EXPECT_THAT(Run().dump(), testing::Not(testing::ContainsRegex("disagree|shifted")));
}

TEST_F(Study, ACardThatMovesIsStillOneOffender) {
  for (int day = 0; day < 4; ++day) {
    const std::string host = day < 2 ? "n1" : "n2";
    Line(day * kDayS, host, "NVRM: GPU at PCI:0000:10:00: GPU-11111111-2222-3333-4444-555555555555");
    Xid(day * kDayS + 1, host, 0, 79);
  }
  for (int i = 0; i < 8; ++i) Xid(i * kDayS / 4.0, fmt::format("m{}", i), 0, 119);
  json result = Run({"--fleet-gpus", "1000"});
  ASSERT_EQ(result["repeat_offenders"].size(), 1);
  EXPECT_EQ(Where(result["findings"], {{"kind", "repeat_offender"}})["host"], "n2");
  EXPECT_THAT(Run({"--fleet-gpus", "9"})["repeat_offenders"], testing::IsEmpty()) << "4 of 12 is common among 9 GPUs";
}

TEST_F(Study, ACardWithoutAUuidIsFollowedByItsSerial) {
  for (int day = 0; day < 4; ++day) {
    const std::string host = day < 2 ? "n1" : "n2";
    Line(day * kDayS, host, "NVRM: GPU at PCI:0000:10:00: GPU-00000000-0000-0000-0000-000000000000");
    Line(day * kDayS, host, "NVRM: GPU Board Serial Number: 1654123000101");
    Xid(day * kDayS + 1, host, 0, 79);
  }
  json offenders = Run({"--fleet-gpus", "1000"})["repeat_offenders"];
  ASSERT_EQ(offenders.size(), 1);
  EXPECT_EQ(offenders[0]["incident_count"], 4);
  EXPECT_EQ(offenders[0]["gpu_serial"], "1654123000101");
}

TEST_F(Study, AnOldOrRebootedFaultDrainsNothing) {
  Xid(0, "old", 0, 79);
  Xid(10 * kDayS, "rebooted", 0, 79);
  Line(10 * kDayS + 600, "rebooted", "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  550.54.15");
  Xid(10 * kDayS, "down", 0, 79);
  const json result = Run();
  ASSERT_EQ(result["findings"].size(), 3);
  for (const json& finding : result["findings"]) {
    EXPECT_EQ(finding["action"].get<std::string>().find("DRAIN") != std::string::npos, finding["host"] == "down")
        << finding;
    EXPECT_EQ(finding["severity"] == "critical", finding["host"] == "down");
  }
}

TEST(FaultReference, MessagesErrorsAndJobsMatch) {
  REFERENCE_OR_SKIP(folder, "faults/data");
  const json expected = json::parse(test::ReadFile(folder + "/expected.json"));
  for (const auto& entry : expected["files"].items()) {
    SCOPED_TRACE(entry.key());
    const json& want = entry.value();
    if (want.contains("xid_messages")) {
      json got = test::RunJson({"faults", folder + "/" + entry.key()});
      EXPECT_EQ(got["xid_messages"], want["xid_messages"]);
      if (want.contains("episodes_5s")) {
        EXPECT_EQ(got["xid_errors"], want["episodes_5s"]);
      }
    } else if (want.contains("allocations") && entry.key().find("noheader") == std::string::npos) {
      json got = test::RunJson({"faults", folder + "/" + entry.key()})["jobs"];
      EXPECT_EQ(got["count"], want["allocations"]);
      if (want.contains("by_state")) {
        EXPECT_EQ(got["by_state"], want["by_state"]);
      }
      if (want.contains("gpu_hours")) {
        EXPECT_NEAR(got["gpu_hours"], want["gpu_hours"], 1e-3);
      }
    }
  }
}

}  // namespace
}  // namespace gputriage::faults
