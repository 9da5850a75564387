#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::test {
namespace {

using testing::HasSubstr;

// Synthetic, in the 61 columns of Elsayed et al. GPU 3 swings about a level `spread_c` above the others.
std::string WideLog(double spread_c, int day) {
  std::string text = "timestamp,cpu_utilization_percent,cpu_freq_MHz,cpu_power_W,cpu_temp_C";
  for (int gpu = 0; gpu < 8; ++gpu) {
    for (const char* column :
         {"utilization_percent", "mem_utilization", "Power_TDP", "mem_used_MB", "mem_total_MB", "power_W", "temp_C"})
      text += fmt::format(",gpu{}_{}", gpu, column);
  }
  for (int row = 0; row < 40; ++row) {
    text += fmt::format("\n2025-07-{:02} 10:00:00.{:06},12.5,2100,,", day, row * 20'000);
    for (int gpu = 0; gpu < 8; ++gpu)
      text +=
          fmt::format(",98,40,80,60000,81559,560,{:.1f}", gpu == 3 ? 50 + spread_c + (row % 2 == 0 ? 1 : -1) : 50.0);
  }
  return text + "\n";
}

// 42 paths for 32 runs, with the spreads for which tests/stats/anova_test.cpp has the values of statsmodels.
// Returns their run table.
std::string WriteDataSet(const ScratchDir& dir) {
  const std::vector<std::tuple<std::string, std::string, std::vector<double>>> cells = {
      {"B200", "image", {9.8, 12.4, 7.1, 11.9, 14.2, 8.6, 10.5}},
      {"B200", "llm", {11.2, 9.4, 13.8, 12.1, 7.7, 10.9, 14.6, 8.8, 12.5}},
      {"H100", "image", {10.1, 13.3, 8.2, 12.7, 9.5, 15.0, 11.4}},
      {"H100", "llm", {17.9, 14.2, 19.6, 13.1, 16.4, 21.0, 15.3, 12.8, 18.7}}};
  std::string table = "hardware,workload,path\n";
  int day = 0;
  for (const auto& [hardware, workload, spreads] : cells) {
    ++day;
    // Each sweep has two runs of its own and a copy of the baseline.
    for (std::size_t sweep = 0; sweep < spreads.size() / 2; ++sweep) {
      for (const std::size_t run : {std::size_t{0}, 2 * sweep + 1, 2 * sweep + 2}) {
        const std::string path = fmt::format("data/{}/{}/sweep{}/run{}.csv", hardware, workload, sweep, run);
        dir.Write(path, WideLog(spreads[run], day));
        table += fmt::format("{},{},{}\n", hardware, workload, path);
      }
    }
  }
  return dir.Write("runs.csv", table);
}

void ExpectPlantedStudy(const nlohmann::json& result) {
  const auto& anova = result["anova"];
  EXPECT_THAT(result["warnings"].dump(), HasSubstr("42 paths hold 32 distinct runs"));
  EXPECT_EQ(anova["run_count"], 32);
  EXPECT_EQ(anova["terms"][2]["name"], "hardware:workload");
  EXPECT_EQ(anova["terms"][2]["df2"], 28);
  EXPECT_NEAR(anova["terms"][2]["f"], 6.277467777, 1e-4);
  EXPECT_NEAR(anova["interaction_c"], 4.519047619, 1e-4);
  EXPECT_NEAR(anova["cells"][0]["mean_c"], 74.5 / 7, 1e-4);
  EXPECT_EQ(anova["sensitivity"][1]["response"], "spread_of_peaks_c");
  EXPECT_NEAR(anova["sensitivity"][1]["cells"][0]["mean_c"], 74.5 / 7 + 1, 1e-4);
}

TEST(FactorStudy, CountsCopiesOnceFromATableOrAPattern) {
  const ScratchDir dir;
  ExpectPlantedStudy(RunJson({"thermal", "--runs", WriteDataSet(dir), "--factors", "hardware,workload"}));
  dir.Write("data/H100/llm/notes.txt", "Not a log.\n");
  for (const std::string pattern :
       {"{hardware}/{workload}/**/*.csv", "{hardware}/{workload}/**", "{hardware}/{workload}/sweep*/*"})
    ExpectPlantedStudy(
        RunJson({"thermal", dir.Path("data"), "--label-pattern", pattern, "--factors", "hardware,workload"}));
}

TEST(FactorStudy, WarnsOfFoldersThatShareAFileAndRefusesACopyWithOtherLabels) {
  const ScratchDir dir;
  WriteDataSet(dir);
  EXPECT_THAT(RunProgram({"thermal", dir.Path("data"), "--label-pattern", "{hardware}/{workload}/*"}).err,
              HasSubstr("not independent"));
  const Outcome outcome = RunProgram({"thermal", dir.Path("data"), "--label-pattern", "*/*/{sweep}/*.csv"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("sweep is sweep1 here and sweep0 there"));
}

Outcome Study(const std::string& table, const std::string& factors) {
  const ScratchDir dir;
  return RunProgram({"thermal", "--runs", dir.Write("runs.csv", table), "--factors", factors});
}

TEST(FactorStudy, ReadsFiguresFromASpreadsheetAndLeavesOutWhatIsMissing) {
  const Outcome outcome =
      Study("Rack trial\r\n\r\nCooling;Mean spread (C)\r\nair;10,5\r\nair;11,5\r\nliquid;3,5\r\nliquid;4,5\r\n;7,5\r\n",
            "cooling");
  EXPECT_THAT(outcome.out, HasSubstr("Over 4 runs"));
  EXPECT_THAT(outcome.out, HasSubstr("98.00"));             // 49 between the levels, over 0.5 within
  EXPECT_THAT(outcome.out, HasSubstr("do not establish"));  // a third of all permutations are as extreme
  EXPECT_THAT(outcome.err, HasSubstr("leaves out 1 run without Cooling"));
}

TEST(FactorStudy, SaysWhenItCannotTell) {
  EXPECT_THAT(Study("a,b,mean_spread_c\nx,p,1\nx,q,2\ny,p,3\ny,q,9\n", "a,b").out, HasSubstr("Cannot tell an effect"));
  EXPECT_THAT(Study("a,b,mean_spread_c\nx,p,1\nx,p,2\ny,q,8\ny,q,9\n", "a,b").out, HasSubstr("Cannot tell whether"));
}

TEST(FactorStudy, NamesTheFaultInATable) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"a,mean_spread_c\nx,1\ny,warm\n", "a", "runs.csv:3: mean_spread_c is not a number"},
      {"a,path\nx,absent.csv\n", "a", "runs.csv:2: no such file"},
      {"a,b\nx,y\n", "a", "not a run table"},
      {"a,A,mean_spread_c\nx,y,1\n", "a", "same name"},
      {"a,mean_spread_c\nx,1\ny,-2\n", "a", "cannot be -2"},
      {"a,mean_spread_c\nx,1\nx,2\n", "a", "every usable run has a"},
      {"a,mean_spread_c\nx,1\ny,2\n", "b", "They have: a"},
      {"a,duration_s\nx,1\ny,2\n", "a", "a mean_spread_c column"}};
  for (const auto& [table, factors, message] : cases) {
    const Outcome outcome = Study(table, factors);
    EXPECT_EQ(outcome.status, 2) << table;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

}  // namespace
}  // namespace gputriage::test
