#include <gmock/gmock.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/program.h"
#include "support/scratch_dir.h"

// Every expected value is worked out by hand from the rows.

namespace gputriage::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

json SummaryOf(const std::string& log) {
  const ScratchDir dir;
  return RunJson({"summary", dir.Write("node.csv", log)}).at("runs").at(0);
}

// Each row's first cell is seconds from a fixed start.
std::string Log(const std::string& columns, const std::vector<std::pair<int, std::string>>& rows) {
  std::string text = "timestamp," + columns + "\n";
  for (const auto& [time_s, cells] : rows) text += std::to_string(1772323200 + time_s) + "," + cells + "\n";
  return text;
}

double Number(const json& object, const char* key) { return object.at(key); }
double Joules(const json& object, const char* key) { return Number(object, key) * 3.6e6; }

TEST(Summary, WeightsMeansByTime) {
  const json run = SummaryOf(Log("gpu,power_w", {{0, "0,100"}, {1, "0,100"}, {2, "0,300"}, {10, "0,300"}}));
  EXPECT_NEAR(Joules(run, "gpu_energy_kwh"), 100 + 200 + 2400, 0.01);
  EXPECT_NEAR(Number(run, "mean_gpu_power_w"), 270, 1e-3);
  EXPECT_EQ(run.at("duration_s"), 10);
  EXPECT_EQ(run.at("gpu_energy_method"), "trapezoid");
  for (const char* key :
       {"mean_gpu_temp_c", "mean_spread_c", "mean_node_power_w", "throttled_thermal_s", "tflops_per_gpu"}) {
    EXPECT_TRUE(run.at(key).is_null()) << key;
  }
}

TEST(Summary, NeverIntegratesAcrossAGap) {
  const json run = SummaryOf(
      Log("gpu,power_w", {{0, "0,100"}, {1, "0,100"}, {2, "0,100"}, {998, "0,100"}, {999, "0,100"}, {1000, "0,100"}}));
  EXPECT_NEAR(Joules(run, "gpu_energy_kwh"), 400, 0.01);
  EXPECT_NEAR(Number(run, "gpu_energy_coverage"), 0.004, 1e-6);
  EXPECT_TRUE(run.at("gpu_energy_in_gaps_kwh").is_null());
}

TEST(Summary, PrefersTheCounterAndKeepsItsGainInGapsApart) {
  const json run = SummaryOf(
      Log("gpu,power_w,energy_j",
          {{0, "0,100,5000"}, {1, "0,100,5110"}, {2, "0,100,5220"}, {102, "0,100,14220"}, {103, "0,100,14330"}}));
  EXPECT_EQ(run.at("gpu_energy_method"), "counter");
  EXPECT_NEAR(Joules(run, "gpu_energy_kwh"), 330, 0.01);
  EXPECT_NEAR(Joules(run, "gpu_energy_in_gaps_kwh"), 9000, 0.01);
}

TEST(Summary, DistrustsACounterThatNeverMoves) {
  const json run =
      SummaryOf(Log("gpu,power_w,energy_j", {{0, "0,100,0"}, {0, "1,100,1000"}, {10, "0,100,0"}, {10, "1,100,2100"}}));
  EXPECT_EQ(run.at("gpu_energy_method"), "mixed");
  EXPECT_NEAR(Joules(run, "gpu_energy_kwh"), 1000 + 1100, 0.01);
}

TEST(Summary, TellsTheSpreadsApart) {
  const json run =
      SummaryOf(Log("gpu,temp_c,power_w", {{0, "0,70,100"}, {0, "1,50,300"}, {10, "0,52,100"}, {10, "1,64,300"}}));
  EXPECT_NEAR(Number(run, "mean_spread_c"), 16, 1e-3);
  EXPECT_NEAR(Number(run, "max_spread_c"), 20, 1e-3);
  EXPECT_NEAR(Number(run, "spread_of_means_c"), 4, 1e-3);
  EXPECT_NEAR(Number(run, "spread_of_peaks_c"), 6, 1e-3);
  EXPECT_NEAR(Number(run, "total_gpu_power_w"), 400, 1e-3);
  EXPECT_NEAR(Number(run.at("gpus").at(1), "mean_gpu_temp_c"), 57, 1e-3);
}

TEST(Summary, TakesThePercentileOverAllHosts) {
  std::vector<std::pair<int, std::string>> rows;
  for (int i = 0; i < 50; ++i) {
    rows.emplace_back(i, i < 4 ? "a,0,90" : "a,0,70");
    rows.emplace_back(i, "b,0,40");
  }
  const json run = SummaryOf(Log("host,gpu,temp_c", rows));
  EXPECT_NEAR(Number(run, "p95_gpu_temp_c"), 70, 0.25);
  EXPECT_NEAR(Number(run.at("hosts").at(0), "p95_gpu_temp_c"), 90, 0.25);
  EXPECT_EQ(run.at("host_count"), 2);
  EXPECT_EQ(run.at("samples"), 100);
}

TEST(Summary, CountsThrottledTimeOnceForOverlappingReasons) {
  const json run =
      SummaryOf(Log("gpu,temp_c,throttle_reasons",
                    {{0, "0,80,0x0"}, {10, "0,88,0x20"}, {20, "0,90,0x68"}, {30, "0,80,0x4"}, {40, "0,80,0x0"}}));
  EXPECT_NEAR(Number(run, "throttled_thermal_s"), 20, 1e-3);
  EXPECT_NEAR(Number(run, "throttled_hw_thermal_s"), 10, 1e-3);
  EXPECT_NEAR(Number(run, "throttled_power_cap_share"), 0.25, 1e-6);
  EXPECT_EQ(run.at("throttled_hardware_s"), 0);
}

TEST(Summary, ReadsThrottledTimeFromCounters) {
  const json run = SummaryOf(Log("index,temperature.gpu,clocks_event_reasons_counters.sw_thermal_slowdown [us]",
                                 {{0, "0,80,5000000"}, {10, "0,80,8000000"}}));
  EXPECT_NEAR(Number(run, "throttled_thermal_s"), 3, 1e-3);
}

TEST(Summary, KeepsNodePowerApartFromGpuPower) {
  const json run = SummaryOf(
      Log("gpu,power_w,node_power_w", {{0, "0,100,2000"}, {0, "1,100,2000"}, {10, "0,100,3000"}, {10, "1,100,3000"}}));
  EXPECT_NEAR(Number(run, "mean_node_power_w"), 2500, 1e-3);
  EXPECT_NEAR(Joules(run, "node_energy_kwh"), 25000, 0.01);
  EXPECT_NEAR(Joules(run, "gpu_energy_kwh"), 2000, 0.01);
}

TEST(Summary, WithoutTimeGivesMeansOnly) {
  const json run = SummaryOf("gpu,power_w\n0,100\n0,100\n0,400\n");
  EXPECT_NEAR(Number(run, "mean_gpu_power_w"), 200, 1e-3);
  EXPECT_TRUE(run.at("duration_s").is_null());
  EXPECT_TRUE(run.at("gpu_energy_kwh").is_null());
}

TEST(Summary, CsvHasARowForEachRun) {
  const ScratchDir dir;
  const std::string csv = RunProgram({"summary", "--csv", dir.Write("air.csv", Log("gpu,power_w", {{0, "0,123"}})),
                                      dir.Write("liquid.csv", Log("gpu,power_w", {{0, "0,456"}}))})
                              .out;
  EXPECT_EQ(std::ranges::count(csv, '\n'), 3);
  EXPECT_THAT(csv, HasSubstr(",mean_gpu_power_w,"));
  EXPECT_THAT(csv, testing::ContainsRegex("air.*,123.*liquid.*,456"));
}

}  // namespace
}  // namespace gputriage::test
