#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "energy/serving/pool_trial.h"
#include "energy/serving/profile_file.h"
#include "support/locations.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::serving {
namespace {

using test::RunJson;
using test::RunProgram;
using testing::HasSubstr;

// A made-up pipeline stage on two GPUs, by another formula than the profile's, with a staircase.
Cost TrueStage(double clock_mhz, double tokens) {
  const double time_s = 1e-3 * (9 + (2 + 0.06 * 64 * std::ceil(tokens / 64)) * 1500 / clock_mhz);
  const double voltage = 1 + std::max(0.0, clock_mhz - 1100) / 1500;
  return {time_s, time_s * 2 * (80 + 0.1 * clock_mhz * voltage * voltage)};
}

std::string Sweep(const std::vector<int>& clocks_mhz, double time_factor = 1) {
  std::string text = "clock_mhz,batch_tokens,sequences,context_tokens,time_ms,energy_j\n";
  for (const int clock_mhz : clocks_mhz) {
    for (const int tokens : {1, 32, 64, 80, 128, 256, 512}) {
      const Cost cost = TrueStage(clock_mhz, tokens);
      text +=
          fmt::format("{},{},1,0,{:.3f},{:.3f}\n", clock_mhz, tokens, 1e3 * time_factor * cost.time_s, cost.energy_j);
    }
  }
  return text;
}

class Calibrate : public testing::Test {
 protected:
  test::ScratchDir dir;
  std::string sweep = dir.Write("sweep.csv", Sweep({600, 750, 900, 1050, 1200, 1350, 1500}));
  std::string out = dir.Path("profile.toml");
};

TEST_F(Calibrate, SavesTheWholeModelFromOneStage) {
  const auto result = RunJson({"calibrate", sweep, "--tp", "2", "--pp", "3", "--out", out});
  EXPECT_TRUE(result["check"].is_null());
  EXPECT_GT(result["cross_validation"]["energy_error_pct"], result["fit"]["energy_error_pct"]);
  const Profile profile = LoadProfile(out);
  EXPECT_THAT(profile.sizes, testing::ElementsAre(2));
  EXPECT_EQ(profile.lowest_mhz, 600);
  EXPECT_EQ(profile.largest_measured.tokens, 512);
  const Cost cost = profile.Iteration(2, 1275, {80, 0, 1});
  EXPECT_NEAR(cost.time_s / TrueStage(1275, 80).time_s, 3, 0.09);
  EXPECT_NEAR(cost.energy_j / TrueStage(1275, 80).energy_j, 3, 0.09);
}

TEST_F(Calibrate, TheCheckIsNotFitted) {
  const auto result = RunJson({"calibrate", sweep, "--check", dir.Write("slow.csv", Sweep({825, 1275}, 2))});
  EXPECT_LT(result["fit"]["time_error_pct"], 3);
  EXPECT_NEAR(result["check"]["time_error_pct"], 50, 2);
  EXPECT_LT(result["check"]["energy_error_pct"], 3);
  EXPECT_THAT(result["warnings"].dump(), HasSubstr("above 15%"));
  EXPECT_THAT(RunJson({"calibrate", sweep, "--check", sweep})["warnings"].dump(), HasSubstr("no independent check"));
}

TEST_F(Calibrate, WildAndDamagedRowsDoNotMoveTheFit) {
  const std::string dirty =
      dir.Write("dirty.csv", test::ReadFile(sweep) + "900,64,1,0,900,400\n900,64,1,0,-1,4\n900,x,1,0,9,4\n");
  const auto result = RunJson({"calibrate", dirty, "--check", dir.Write("other.csv", Sweep({825, 1275}))});
  EXPECT_EQ(result["inputs"][0]["skipped"], 2);
  EXPECT_LT(result["check"]["time_error_pct"], 3);
  EXPECT_LT(result["check"]["energy_error_pct"], 3);
  EXPECT_EQ(RunProgram({"calibrate", dirty, "--strict"}).status, 2);
}

TEST_F(Calibrate, SaysWhatOneClockWithoutEnergyCannotShow) {
  const auto result = RunJson(
      {"calibrate", dir.Write("one.csv", "clock_mhz,batch_tokens,time_ms\n1200,8,10\n1200,512,60\n"), "--out", out});
  EXPECT_TRUE(result["fit"]["energy_error_pct"].is_null());
  EXPECT_TRUE(result["cross_validation"].is_null());
  EXPECT_THAT(result["warnings"].dump(), testing::AllOf(HasSubstr("three clocks"), HasSubstr("No energy")));
  EXPECT_GT(LoadProfile(out).KvCapacityTokens(1), 0);
}

TEST_F(Calibrate, NeverReplacesAnInput) {
  EXPECT_THAT(RunProgram({"calibrate", sweep, "--out", sweep}).err, HasSubstr("never changed"));
  const std::string check = dir.Write("other.csv", Sweep({825}));
  EXPECT_THAT(RunProgram({"calibrate", sweep, "--check", check, "--out", check}).err, HasSubstr("never changed"));
}

std::string BenchJson(double rate, const ServiceLog& log, const std::string& metadata) {
  return fmt::format(
      R"({{"date": "20260301-120000", "request_rate": {}, "burstiness": 1.0, "max_concurrency": null, {}"duration": 100, )"
      R"("completed": {}, "total_input_tokens": {}, "total_output_tokens": {}, "median_ttft_ms": {}, "median_tpot_ms": {}}})",
      rate, metadata, 100 * rate, 100 * rate * 800, 100 * rate * 100, 1e3 * log.ttft.Quantile(0.5),
      1e3 * log.tpot.Quantile(0.5));
}

// Four GPUs idle for 50 s and then serve for 100 s. A fifth is not theirs.
std::string Recording(int clock_mhz, double idle_w, double serving_w) {
  std::string text = "timestamp, index, power.draw [W], clocks.current.sm [MHz]\n";
  for (int second = 0; second <= 150; ++second) {
    for (int gpu = 0; gpu < 5; ++gpu) {
      text += fmt::format("2026/03/01 12:{:02}:{:02}.000, {}, {:.2f} W, {} MHz\n", second / 60, second % 60, gpu,
                          gpu == 0 ? 50 : (second <= 50 ? idle_w : serving_w) / 4, clock_mhz);
    }
  }
  return text;
}

TEST_F(Calibrate, RecoversAProfileFromBenchmarksWithRecordings) {
  const Profile truth = Profile().SlowerBy(0.7, 0.5);
  for (const int clock_mhz : {900, 1350, 1800}) {
    for (const double rate : {0.5, 3.0}) {
      const TrialResult trial = RunTrial(truth, {.gpus = 4,
                                                 .clock_mhz = 1.0 * clock_mhz,
                                                 .requests_per_s = rate,
                                                 .prompt_tokens = 800,
                                                 .output_tokens = 100,
                                                 .seed = 77});
      const std::string folder = fmt::format("runs/{}-{}/", clock_mhz, rate);
      dir.Write(folder + "result.json", BenchJson(rate, trial.log, R"("tp": "4", )"));
      dir.Write(folder + "smi.csv", Recording(clock_mhz, truth.IdlePowerW(4, clock_mhz), trial.power_w));
    }
  }
  EXPECT_LT(RunJson({"calibrate", dir.Path("runs"), "--out", out})["fit"]["energy_error_pct"], 3);
  for (const Batch& batch : {Batch{4, 3400, 4}, Batch{800}}) {
    const Cost cost = LoadProfile(out).Iteration(4, 1200, batch);
    EXPECT_NEAR(cost.time_s / truth.Iteration(4, 1200, batch).time_s, 1, 0.05);
    EXPECT_NEAR(cost.energy_j / truth.Iteration(4, 1200, batch).energy_j, 1, 0.07);
  }
}

TEST_F(Calibrate, ABenchmarkNeedsItsClock) {
  const ServiceLog log =
      RunTrial(Profile(), {.gpus = 4, .clock_mhz = 1200, .prompt_tokens = 800, .output_tokens = 100}).log;
  EXPECT_THAT(RunProgram({"calibrate", dir.Write("a.json", BenchJson(1, log, ""))}).err,
              HasSubstr("--metadata clock_mhz"));
  const std::string line = BenchJson(1, log, R"("clock_mhz": "1200", )");
  const auto appended = RunJson({"calibrate", dir.Write("b.json", line + "\n" + line), "--tp", "4"});
  EXPECT_EQ(appended["inputs"][0]["records"], 2);
  EXPECT_TRUE(appended["fit"]["energy_error_pct"].is_null());
}

// SGLang's default rate, and vLLM's even arrivals, as Python's json module writes them.
TEST_F(Calibrate, ReadsInfinityAndRefusesARamp) {
  const std::string rest = R"("clock_mhz": "1200", "duration": 100, "completed": 100, "total_input_tokens": 80000, )"
                           R"("total_output_tokens": 10000, "median_tpot_ms": 20})";
  const auto result = RunJson(
      {"calibrate", "--tp", "4", dir.Write("a.json", R"({"request_rate": Infinity, "burstiness": Infinity, )" + rest)});
  EXPECT_EQ(result["inputs"][0]["records"], 1);
  EXPECT_THAT(result["warnings"].dump(), HasSubstr("not Poisson"));
  EXPECT_THAT(RunProgram({"calibrate", dir.Write("b.json", R"({"ramp_up_strategy": "linear", )" + rest)}).err,
              HasSubstr("ramped up"));
}

TEST_F(Calibrate, PredictsClocksThatItWasNotGivenOnTheA100Sweeps) {
  for (const std::string name : {"pcie_qwen14b_tp1_pp1", "sxm_llama70b_tp2_pp4", "sxm_llama70b_tp4_pp2",
                                 "sxm_qwen14b_tp1_pp2", "sxm_qwen32b_tp1_pp4"}) {
    REFERENCE_OR_SKIP(path, "control/data/profiles/iter_a100" + name + ".csv");
    const std::string text = test::ReadFile(path);
    const auto lines = Split(Trim(text), '\n');
    std::string given = std::string(lines[0]) + "\n";
    std::string hidden = given;
    for (std::size_t i = 1; i < lines.size(); ++i)
      (std::stoi(std::string(lines[i])) % 120 == 0 ? hidden : given) += std::string(lines[i]) + "\n";
    std::vector<std::string> arguments = {"calibrate", dir.Write("given.csv", given), "--check",
                                          dir.Write("hidden.csv", hidden)};
    for (const bool with_flags : {false, true}) {
      if (with_flags)
        arguments.insert(arguments.end(),
                         {"--tp", name.substr(name.size() - 5, 1), "--pp", name.substr(name.size() - 1)});
      const auto result = RunJson(arguments);
      for (const char* part : {"check", "cross_validation"}) {
        EXPECT_LT(result[part]["time_error_pct"].get<double>(), 5) << name << " " << part;
        EXPECT_LT(result[part]["energy_error_pct"].get<double>(), 5) << name << " " << part;
      }
    }
  }
}

}  // namespace
}  // namespace gputriage::serving
