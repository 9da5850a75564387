#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/random.h"
#include "sources/csv/column_meaning.h"
#include "sources/csv/plain_decimal.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::sources {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class Csv : public testing::Test {
 protected:
  json Summary(const std::string& text, std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(), {"summary", dir_.Write("gpu07.csv", text)});
    result_ = test::RunJson(flags);
    return result_["runs"][0];
  }
  std::string Refusal(const std::string& text, std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(), {"summary", dir_.Write("gpu07.csv", text)});
    const test::Outcome outcome = test::RunProgram(flags);
    EXPECT_EQ(outcome.status, 2) << outcome.out;
    return outcome.err;
  }
  int Skipped() { return result_["inputs"][0]["skipped"]; }

 private:
  test::ScratchDir dir_;
  json result_;
};

TEST(TidyCsv, CarriesSerialsAndTheHighestXidOfAnInstant) {
  const test::ScratchDir dir;
  const std::string labels = R"({gpu="0",Hostname="n1",DCGM_FI_DEV_SERIAL="0324123000100")";
  dir.Write("logs/n1.prom", "DCGM_FI_DEV_XID_ERRORS" + labels + ",err_code=\"79\"} 79 1772366400\n" +
                                "DCGM_FI_DEV_XID_ERRORS" + labels + ",err_code=\"13\"} 13 1772366400\n");
  dir.Write("logs/n2.csv",
            "timestamp, index, serial, power.draw [W]\n2026/03/01 12:00:00.000, 0, 1654123000200, 70 W\n");
  dir.Write(
      "logs/n3.xml",
      "<nvidia_smi_log><timestamp>Sun Mar  1 12:00:00 2026</timestamp><gpu id=\"0000:18:00.0\">"
      "<serial>1654123000300</serial><temperature><gpu_temp>40 C</gpu_temp></temperature></gpu></nvidia_smi_log>\n");
  ASSERT_EQ(test::RunProgram({"convert", dir.Path("logs"), "--out", dir.Path("once.csv")}).status, 0);
  ASSERT_EQ(test::RunProgram({"convert", dir.Path("once.csv"), "--out", dir.Path("twice.csv")}).status, 0);
  const std::string tidy = test::ReadFile(dir.Path("twice.csv"));
  EXPECT_EQ(tidy, test::ReadFile(dir.Path("once.csv")));
  for (const char* cell : {",79,", ",0324123000100,", ",1654123000200,", ",1654123000300,"})
    EXPECT_THAT(tidy, HasSubstr(cell));
}

TEST_F(Csv, WithoutUuidsAnotherSerialInASlotIsAnotherCardButARowNumberIsNot) {
  const auto cards = [&](const std::string& first, const std::string& second) {
    return Summary(fmt::format("time,gpu,serial,power\n1772366400,0,{0},70\n1772366401,0,{0},70\n1772366402,0,{1},70\n",
                               first, second))["gpu_count"];
  };
  EXPECT_EQ(cards("1654123000100", "1654123000101"), 2);
  EXPECT_EQ(cards("1654123000100", "[N/A]"), 1);
  EXPECT_EQ(cards("1", "2"), 1);
}

// Each spelling says: GPU 0 goes from 100 to 300 W at 50 C, and GPU 1 holds 200 W at 60 C, for 36 s.
TEST_F(Csv, EverySpellingOfOneLogGivesOneAnswer) {
  const std::vector<std::string> spellings = {
      R"(timestamp, index, power.draw [W], temperature.gpu
2026/03/01 12:00:00.000, 0, 100.00 W, 50
2026/03/01 12:00:00.000, 1, 200.00 W, 60
timestamp, index, power.draw [W], temperature.gpu
2026/03/01 12:00:36.000, 0, 300.00 W, 50
2026/03/01 12:00:36.000, 1, 200.00 W, 60)",
      R"(1772366400,index, power.draw [W], temperature.gpu
1772366400,0, 100, 50
1772366400,1, 200, 60
1772366436,index, power.draw [W], temperature.gpu
1772366436,0, 300, 50
1772366436,1, 200, 60
)",
      R"(timestamp, power.draw [W], temperature.gpu
2026/03/01 12:00:00.000, 100, 50
2026/03/01 12:00:00.002, 200, 60
2026/03/01 12:00:36.000, 300, 50
2026/03/01 12:00:36.002, 200, 60
)",
      ("Rack test;;;\r\n\r\nTime;GPU;Power (kW);Temp °F\r\n01.03.2026 12:00:36;gpu0;0,3;122\r\n"
       "01.03.2026 12:00:00;gpu1;0,2;140\r\n01.03.2026 12:00:00;gpu0;0,1;122\r\n01.03.2026 12:00:36;gpu1;0,2;140\r\n"),
      R"(timestamp,cpu_power_W,power_w,gpu0_Power_TDP,gpu0_power_W,gpu0_temp_C,gpu1_power_W,gpu1_temp_C
1772366400000,90,300,14,100,50,200,60
1772366436000,90,500,43,300,50,200,60
)",
      ("date\ttime\tgpuId\tpowerUsage_mW\tgpuTemperature\n2026-03-01\t23:59:50\t0\t100000\t50\n"
       "2026-03-01\t23:59:50\t1\t200000\t60\n2026-03-02\t00:00:26\t0\t300000\t50\n2026-03-02\t00:00:"
       "26\t1\t200000\t60\n"),
      "time,gpu,power,temp\n23:59:50,0,100,50\n23:59:50,1,200,60\n00:00:26,0,300,50\n00:00:26,1,200,60\n",
      "elapsed_ms,gpu,power,temp\n0,0,100,50\n0,1,200,60\n36000,0,300,50\n36000,1,200,60\n",
      "time,gpu,power,temp\n46082.5,0,100,50\n46082.5,1,200,60\n46082.500416667,0,300,50\n46082.500416667,1,200,60\n",
      "time,gpu,power.draw W,temperature.gpu C\n0,0,100,50\n0,1,200,60\n36,0,300,50\n36,1,200,60\n",
  };
  for (const std::string& text : spellings) {
    SCOPED_TRACE(text);
    json run = Summary(text);
    EXPECT_EQ(run["gpu_count"], 2);
    EXPECT_EQ(Skipped(), 0);
    EXPECT_NEAR(run["duration_s"], 36, 0.01);
    EXPECT_NEAR(run["gpu_energy_kwh"], 400.0 * 36 / 3.6e6, 1e-9);
    EXPECT_NEAR(run["mean_gpu_temp_c"], 55, 1e-9);
    EXPECT_NEAR(run["mean_spread_c"], 10, 1e-9);
  }
}

TEST_F(Csv, ALogWithoutHeaderOrTimeGivesMeansOnly) {
  const std::string text = "100 W, 50\n200 W, 61\n110 W, 50\n210 W, 61\n120 W, 50\n220 W, 61\n";
  EXPECT_THAT(Refusal(text), HasSubstr("--columns"));
  json run = Summary(text, {"--columns", "power.draw,temperature.gpu"});
  EXPECT_EQ(run["gpu_count"], 2);
  EXPECT_EQ(run["mean_gpu_power_w"], 160);
  EXPECT_TRUE(run["duration_s"].is_null());
  EXPECT_TRUE(run["gpu_energy_kwh"].is_null());
  EXPECT_EQ(Summary(text, {"--columns", "power.draw,temperature.gpu", "--interval", "5s"})["duration_s"], 10);
  EXPECT_EQ(Summary(text, {"--columns", "power.draw,temperature.gpu", "--gpus-per-host", "1"})["gpu_count"], 1);
}

TEST_F(Csv, ALostRowDoesNotShiftUnnamedGpus) {
  std::string text = "timestamp, temperature.gpu\n";
  for (int round = 0; round < 30; ++round) {
    for (int gpu = 0; gpu < (round == 10 ? 2 : 3); ++gpu) {
      text += fmt::format("2026/03/01 12:00:{:02}.{:03}, {}\n", round, gpu, 40 + 10 * gpu);
    }
  }
  json gpus = Summary(text)["gpus"];
  ASSERT_EQ(gpus.size(), 3);
  for (int gpu = 0; gpu < 3; ++gpu) EXPECT_EQ(gpus[gpu]["mean_gpu_temp_c"], 40 + 10 * gpu);
}

TEST_F(Csv, MissingAndImpossibleCellsAreNotZero) {
  json run =
      Summary("index, power.draw [W], temperature.gpu\n0, 100 W, [N/A]\n0, [Unknown Error], 50\n0, 200 W, 65535\n");
  EXPECT_EQ(run["mean_gpu_power_w"], 150);
  EXPECT_EQ(run["max_gpu_temp_c"], 50);
  EXPECT_EQ(Skipped(), 0);
}

TEST_F(Csv, DamagedRowsAreCountedOrRefused) {
  const std::string text = "time,gpu,power_w\n0,0,100\nNo devices were found\n1,0,1o0\nnoon,0,100\n2,0,100\n3,0";
  EXPECT_EQ(Summary(text)["mean_gpu_power_w"], 100);
  EXPECT_EQ(Skipped(), 4);
  EXPECT_THAT(Refusal(text, {"--strict"}), testing::AllOf(HasSubstr("gpu07.csv:3"), HasSubstr("No devices")));
}

// GPU 0 draws 70 W throughout. GPU 1 draws 7 W at first, which makes a short number look usual, and then 650 W.
std::string GrowingLog(int rounds) {
  std::string text = "time,gpu,power_w\n";
  for (int time = 0; time < rounds; ++time) text += fmt::format("{0},0,70\n{0},1,{1}\n", time, time == 0 ? 7 : 650);
  return text;
}

TEST_F(Csv, ALastNumberThatMayBeCutIsLeftOutAndAWholeOneCounts) {
  const test::ScratchDir dir;
  const auto readings = [&](const std::string& text) {
    const std::string path = dir.Write("gpu07.csv", text);
    EXPECT_EQ(test::RunProgram({"convert", path, "--out=" + dir.Path("cut.csv")}).status, 0);
    return test::ReadFile(dir.Path("cut.csv"));
  };
  for (const int rounds : {3, 20, 30'000}) {
    const std::string log = GrowingLog(rounds);
    for (const char* cut : {"", "6", "65"})
      EXPECT_TRUE(readings(fmt::format("{}{},1,{}", log, rounds, cut)) == readings(log)) << rounds << " " << cut;
    for (const char* whole : {"1,650", "1,310", "1,0", "0,70"}) {
      const std::string text = fmt::format("{}{},{}", log, rounds, whole);
      EXPECT_TRUE(readings(text) == readings(text + "\n")) << rounds << " " << whole;
    }
  }
}

TEST_F(Csv, ACutLastCellNeitherLosesAGpuNorAddsAHost) {
  std::string snapshot = "gpu,temp_c,power_w";
  for (int gpu = 0; gpu < 8; ++gpu) snapshot += fmt::format("\n{},60,{}", gpu, gpu < 7 ? 650 : 65);
  const json run = Summary(snapshot);
  EXPECT_EQ(run["gpu_count"], 8);
  EXPECT_EQ(run["mean_gpu_power_w"], 650);
  EXPECT_EQ(Summary("time,gpu,power_w,host\n0,0,650,gpu07\n1,0,650,gpu07\n2,0,650,gpu0")["host_count"], 1);
  EXPECT_EQ(Skipped(), 1);
}

TEST_F(Csv, WhatCannotBeToldIsRefused) {
  EXPECT_THAT(Refusal("time,gpu,power_w\n03/04/2026 12:00,0,100\n"), HasSubstr("--date-order"));
  EXPECT_THAT(Refusal("time,power_w,temp_c\n0,100,50\ntime,temp_c,power_w\n1,50,100\n"), HasSubstr("columns change"));
  EXPECT_THAT(Refusal("time,power\n0,250000\n1,251000\n"), HasSubstr("milliwatts"));
  std::string twice_a_second = "time,power_w\n";
  for (int i = 0; i < 20; ++i) twice_a_second += fmt::format("{},100\n", 1772366400 + i / 2);
  EXPECT_THAT(Refusal(twice_a_second), HasSubstr("--gpus-per-host"));
}

TEST_F(Csv, UnknownColumnsCanBeMapped) {
  EXPECT_EQ(Summary("Zeit,Leistung\n0,100\n10,300\n", {"--columns", "Zeit=time,Leistung=power_w"})["mean_gpu_power_w"],
            200);
}

TEST(PlainDecimal, AgreesWithTheCLibraryOrDeclines) {
  Random random(1);
  PlainDecimal reader;
  reader.Expect(" W");
  int accepted = 0;
  for (int i = 0; i < 20000; ++i) {
    std::string number;
    for (std::uint64_t size = random.Below(10); size > 0; --size)
      number += "01234567890123456789../:-e\xff"[random.Below(27)];
    const std::string row = std::string(PlainDecimal::kLookBehindBytes, '7') + number + " W";
    double value = 0;
    if (!reader.Parse(std::string_view(row).substr(PlainDecimal::kLookBehindBytes), value)) continue;
    char* end = nullptr;
    ASSERT_EQ(value, std::strtod(number.c_str(), &end)) << number;
    ASSERT_EQ(*end, '\0') << number;
    ++accepted;
  }
  EXPECT_GT(accepted, 5000);
}

TEST(ColumnMeaning, LookAlikesStayUnknown) {
  for (const char* name : {"cpu_temp_C", "gpu0_Power_TDP", "Power (%)", "power.min_limit [W]", "energy", "gpu_time",
                           "module.power.draw.average [W]", "clocks.applications.graphics [MHz]", "max_temp"}) {
    EXPECT_EQ(RecogniseColumn(name).role, Role::kUnknown) << name;
  }
  EXPECT_EQ(RecogniseColumn("temperature.gpu.tlimit").metric, Metric::kTempMarginC);
  EXPECT_EQ(RecogniseColumn("clocks_throttle_reasons.hw_thermal_slowdown").reason, reason::kHwThermal);
  EXPECT_EQ(RecogniseColumn("GPU 12 Temperature (°C)").gpu, 12);
  EXPECT_TRUE(RecogniseColumn("sys_power_w").of_node);
}

}  // namespace
}  // namespace gputriage::sources
