#include <fmt/core.h>
#include <gmock/gmock.h>

#include <map>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Hours = std::map<std::string, double>;

constexpr std::int64_t kStartS = 1'773'525'600;  // 2026-03-14T22:00:00Z

// Synthetic: four hours around midnight, on three nodes of two GPUs.
// On n1 (H100), ana works throughout at 500 W. On n2 (A100), bo idles for three hours. Nobody holds n3 (A100).
struct Usage : testing::Test {
  Usage() {
    std::string text = "time,host,gpu,model,power_w,util_pct,mem_used_mib\n";
    for (int minute = 0; minute <= 240; ++minute) {
      for (int gpu = 0; gpu < 2; ++gpu) {
        const double noise_w = minute % 2 == 0 ? 1 : -1;
        text += fmt::format(
            "{0},n1,{1},NVIDIA H100 PCIe,{2},95,60000\n{0},n2,{1},NVIDIA A100-SXM4,{3},0,{4}\n"
            "{0},n3,{1},NVIDIA A100-SXM4,{3},0,0\n",
            kStartS + 60 * std::int64_t{minute}, gpu, 500 + noise_w, 50 + noise_w, minute < 180 ? 9000 : 0);
      }
    }
    telemetry = dir.Write("gpus.csv", text);
  }

  std::string Jobs(const std::string& second_user = "bo") const {
    return dir.Write("sacct.txt",
                     "JobID|State|Start|End|NodeList|AllocTRES|User|Account|Partition\n"
                     "1|COMPLETED|2026-03-14T22:00:00|2026-03-15T02:00:00|n1|gres/gpu=2|ana|physics|long\n"
                     "2|COMPLETED|2026-03-14T22:00:00|2026-03-15T01:00:00|n2|gres/gpu=2|" +
                         second_user + "|physics|short\n");
  }

  // dcgm-exporter's page for an hour: a pod works on one of k1's two GPUs.
  std::string Pods() const {
    std::string text;
    for (int minute = 0; minute <= 60; ++minute) {
      for (const auto& [field, busy] : {std::pair("GPU_UTIL", 90), std::pair("FB_USED", 40000)}) {
        text += fmt::format(
            "DCGM_FI_DEV_{0}{{gpu=\"0\",Hostname=\"k1\",namespace=\"search\",pod=\"rank-0\"}} {1} {2}000\n"
            "DCGM_FI_DEV_{0}{{gpu=\"1\",Hostname=\"k1\"}} 0 {2}000\n",
            field, busy, kStartS + 60 * std::int64_t{minute});
      }
    }
    return dir.Write("k1.prom", text);
  }

  static std::string Text(const std::vector<std::string>& words) {
    const test::Outcome outcome = test::RunProgram(words);
    const auto parts = SplitWords(outcome.out);
    return Join({parts.begin(), parts.end()}, " ");
  }

  static void ExpectGroups(const json& result, const char* unit, const char* line, const Hours& expected) {
    ASSERT_EQ(result.at("groups").size(), expected.size()) << result.at("groups");
    for (const json& group : result.at("groups")) {
      const std::string name = group.at("name").is_null() ? "null" : group.at("name").get<std::string>();
      ASSERT_TRUE(expected.contains(name)) << name;
      EXPECT_NEAR(group.at(unit).at(line).get<double>(), expected.at(name), 1e-6) << name;
    }
  }

  test::ScratchDir dir;
  std::string telemetry;
};

TEST_F(Usage, EachGroupingAddsUpToTheLedger) {
  const std::map<std::string, Hours> totals = {{"user", {{"ana", 8}, {"bo", 6}, {"null", 10}}},
                                               {"account", {{"physics", 14}, {"null", 10}}},
                                               {"partition", {{"long", 8}, {"short", 6}, {"null", 10}}},
                                               {"namespace", {{"null", 24}}},
                                               {"job", {{"1", 8}, {"2", 6}, {"null", 10}}},
                                               {"node", {{"n1", 8}, {"n2", 8}, {"n3", 8}}},
                                               {"model", {{"NVIDIA H100 PCIe", 8}, {"NVIDIA A100-SXM4", 16}}},
                                               {"day", {{"2026-03-14", 12}, {"2026-03-15", 12}}}};
  for (const auto& [by, expected] : totals) {
    SCOPED_TRACE(by);
    const json result =
        test::RunJson({"usage", telemetry, Jobs(), "--by", by, "--price-per-gpu-hour", "2", "--price-per-kwh", "0.1"});
    ExpectGroups(result, "gpu_hours", "total", expected);
    for (const char* unit : {"gpu_hours", "kwh", "cost"}) {
      for (const auto& line : result.at("ledger").at(unit).items()) {
        double sum = 0;
        for (const json& group : result.at("groups")) sum += group.at(unit).at(line.key()).get<double>();
        EXPECT_NEAR(sum, line.value().get<double>(), 1e-6) << unit << " " << line.key();
      }
    }
  }
}

TEST_F(Usage, SaysHowMuchWorkedAndWhoseTheLossesAre) {
  const json result = test::RunJson({"usage", telemetry, Jobs()});
  EXPECT_EQ(result.at("by"), "user");
  ExpectGroups(result, "gpu_hours", "idle", {{"ana", 0}, {"bo", 6}, {"null", 0}});
  ExpectGroups(result, "kwh", "total", {{"ana", 4}, {"bo", 0.3}, {"null", 0.5}});
  EXPECT_THAT(Text({"usage", telemetry, Jobs()}),
              testing::AllOf(
                  HasSubstr("There were 24.0 GPU-hours on 6 GPUs"), HasSubstr("8.0 GPU-hours (33%) were seen at work"),
                  HasSubstr("largest loss is 10.0 GPU-hours (42%) held by nobody, on n3 (8.0) and n2 (2.0)."),
                  HasSubstr("second is 6.0 GPU-hours (25%) idle, held by bo (6.0)."),
                  HasSubstr("assigned 100% by job records of whole nodes")));
}

TEST_F(Usage, ListsWasteWithItsOwner) {
  const json findings = test::RunJson({"usage", telemetry, Jobs()}).at("findings");
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].at("kind"), "idle_job");
  EXPECT_EQ(findings[0].at("owner"), "bo");
}

TEST_F(Usage, FailsOnWasteThatGoesOnAndCannotTellWithoutReadings) {
  const std::string running = dir.Write("running.txt",
                                        "JobID|State|Start|End|ElapsedRaw|NodeList|AllocTRES|User\n"
                                        "3|RUNNING|2026-03-14T22:00:00|Unknown|14400|n3|gres/gpu=2|cy\n");
  EXPECT_EQ(test::RunProgram({"usage", telemetry, running, "--fail-on", "warning"}).status, 1);
  EXPECT_EQ(test::RunProgram({"usage", telemetry, Jobs(), "--fail-on", "warning"}).status, 0);
  EXPECT_EQ(test::RunProgram({"usage", Jobs(), "--fail-on", "warning"}).status, 4);
}

TEST_F(Usage, JobRecordsAloneGiveTheHoursThatEachOwnerHeld) {
  const json result = test::RunJson({"usage", Jobs()});
  ExpectGroups(result, "gpu_hours", "unobserved", {{"ana", 8}, {"bo", 6}, {"null", 0}});
  EXPECT_TRUE(result.at("ledger").at("kwh").at("total").is_null());
  EXPECT_THAT(Text({"usage", Jobs()}),
              testing::AllOf(HasSubstr("held by ana (8.0) and bo (6.0)"), Not(HasSubstr("at work"))));
}

TEST_F(Usage, WithoutOwnersItGoesByNode) {
  EXPECT_EQ(test::RunJson({"usage", telemetry}).at("by"), "node");
  EXPECT_THAT(Text({"usage", telemetry}), HasSubstr("Nothing says who held the GPUs"));
}

TEST_F(Usage, PodsHaveNamespacesAndNoUsers) {
  const json result = test::RunJson({"usage", Pods()});
  EXPECT_EQ(result.at("by"), "namespace");
  ExpectGroups(result, "gpu_hours", "working", {{"search", 1}, {"null", 0}});
  ExpectGroups(test::RunJson({"usage", Pods(), "--by", "user"}), "gpu_hours", "total", {{"null", 2}});
  EXPECT_THAT(Text({"usage", Pods(), "--by", "user"}), HasSubstr("1.0 GPU-hours (50%) that pods held"));
}

TEST_F(Usage, EachModelHasItsPrice) {
  const json result =
      test::RunJson({"usage", telemetry, "--price-per-gpu-hour", "h100=3", "--price-per-gpu-hour", "1.5"});
  ExpectGroups(result, "cost", "total", {{"n1", 24}, {"n2", 12}, {"n3", 12}});
  EXPECT_THAT(result.at("warnings").dump(), Not(HasSubstr("price")));
}

TEST_F(Usage, WarnsOfAModelWithoutAPriceAndOfAPriceWithoutAModel) {
  for (const char* command : {"usage", "diagnose"}) {
    const json result =
        test::RunJson({command, telemetry, "--price-per-gpu-hour", "H100=3", "--price-per-gpu-hour", "A10=1"});
    EXPECT_NEAR(result.at("ledger").at("cost").at("total").get<double>(), 24, 1e-6);
    EXPECT_THAT(result.at("warnings").get<std::vector<std::string>>(),
                ElementsAre(testing::ContainsRegex("covers .NVIDIA A100-SXM4., so the costs leave out 16.0 GPU-hours"),
                            testing::ContainsRegex("A10. fits no model")));
  }
}

TEST_F(Usage, RefusesBadPrices) {
  for (const char* price : {"H100", "H100=", "=2", "H100=-1", "H100=nan", "2,5"})
    test::ExpectRefused({"usage", telemetry, "--price-per-gpu-hour", price}, "needs a number");
  for (const char* price : {"2", "H100=2"})
    test::ExpectRefused({"usage", telemetry, "--price-per-gpu-hour", price, "--price-per-gpu-hour", price},
                        "more than once");
}

TEST_F(Usage, AnOwnersNameStaysText) {
  const std::string name = "=EVIL(1)<img/src=x>\u202E!\u202C</script>";
  const std::vector<std::string> inputs = {"usage", telemetry, Jobs(name)};
  const auto run = [&](std::vector<std::string> flags) {
    flags.insert(flags.begin(), inputs.begin(), inputs.end());
    return test::RunProgram(flags).out;
  };
  EXPECT_THAT(run({"--html", dir.Path("page.html")}), testing::AllOf(HasSubstr("=EVIL(1)"), Not(HasSubstr("\u202E"))));
  EXPECT_THAT(test::ReadFile(dir.Path("page.html")), testing::AllOf(HasSubstr("EVIL"), Not(HasSubstr("<img/"))));
  EXPECT_THAT(run({"--csv"}), testing::AllOf(testing::StartsWith("name,gpu_hours_total,gpu_hours_down,"),
                                             HasSubstr("\nana,8,"), HasSubstr("'=EVIL"), Not(HasSubstr("\u202E"))));
  EXPECT_THAT(json::parse(run({"--json"})).at("groups").at(1).value("name", ""),
              testing::StartsWith("=EVIL(1)<img/src=x>"));
}

}  // namespace
}  // namespace gputriage
