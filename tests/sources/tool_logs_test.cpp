// nvidia-smi's XML, AMD's tools and training tools. The fixtures are synthetic.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/locations.h"
#include "support/program.h"
#include "support/scratch_dir.h"
#include "telemetry/summary_facts.h"

namespace gputriage {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

class ToolLogs : public testing::Test {
 protected:
  json ReadPath(const std::string& path) {
    result = test::RunJson({"summary", path});
    return result.at("runs").at(0);
  }
  json Read(const std::string& text) { return ReadPath(dir.Write("log.txt", text)); }
  std::string Warnings() const { return result.at("warnings").dump(); }
  int Skipped() const { return result.at("inputs").at(0).at("skipped"); }

  test::ScratchDir dir;
  json result;
};

void ExpectFigures(const json& run, const std::map<std::string, double>& figures) {
  for (const auto& [key, value] : figures) {
    ASSERT_TRUE(run.at(key).is_number()) << key;
    EXPECT_NEAR(run[key].get<double>(), value, value * 1e-5) << key;
  }
}

std::string XmlRound(const std::string& second, const std::string& power, int attached = 1) {
  return "<?xml version=\"1.0\" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM \"absent.dtd\">\n<nvidia_smi_log>\n"
         "<timestamp>Mon Apr 14 12:55:" +
         second +
         " 2025</timestamp><driver_version>570.1</driver_version>\n"
         "<attached_gpus>" +
         std::to_string(attached) +
         "</attached_gpus>\n<gpu id=\"00000000:06:00.0\">\n"
         "<module_power_readings><power_draw>999 W</power_draw></module_power_readings>\n"
         "<clocks_throttle_reasons><clocks_throttle_reason_sw_power_cap>Active</clocks_throttle_reason_sw_power_cap>"
         "</clocks_throttle_reasons><temperature><gpu_temp>50 C</gpu_temp></temperature>\n" +
         power + "\n</gpu>\n</nvidia_smi_log>\n";
}

TEST_F(ToolLogs, XmlLoopReadsEveryLayoutAndSurvivesATornDocument) {
  const std::string torn = XmlRound("15", "");
  const json run = Read(XmlRound("00", "<power_readings><power_draw>100 W</power_draw></power_readings>") +
                        XmlRound("10", "<gpu_power_readings><power_draw>200 W</power_draw></gpu_power_readings>") +
                        torn.substr(0, torn.find("<temperature>")) +
                        XmlRound("20",
                                 "<gpu_power_readings><average_power_draw>N/A</average_power_draw>"
                                 "<instant_power_draw>300 W</instant_power_draw></gpu_power_readings>"));
  ExpectFigures(run, {{"duration_s", 20}, {"mean_gpu_power_w", 200}, {"throttled_power_cap_share", 1}});
  EXPECT_EQ(run["setup"]["driver"], "570.1");
  EXPECT_EQ(Skipped(), 1);
  EXPECT_TRUE(Read(XmlRound("00", "", 8))["gpus"][0]["gpu"].is_null());
}

// An A100's thresholds: the driver slows it at 85 °C, and the hardware at 89 °C.
TEST_F(ToolLogs, XmlSlowdownStartsAtTheHighestOperatingTemperature) {
  std::string xml = XmlRound("00", "");
  xml.insert(xml.find("</temperature>"),
             "<gpu_temp_slow_threshold>89 C</gpu_temp_slow_threshold><gpu_temp_max_gpu_threshold>85 "
             "C</gpu_temp_max_gpu_threshold>");
  const std::string tidy = test::RunProgram({"convert", dir.Write("smi.xml", xml)}).out;
  EXPECT_THAT(tidy, HasSubstr(",85"));
  EXPECT_THAT(tidy, Not(HasSubstr(",89")));
}

TEST_F(ToolLogs, RocmSmiNeverMixesEdgeWithJunction) {
  const std::string cards =
      R"json({"card0": {"Temperature (Sensor edge) (C)": "40.0", "Temperature (Sensor junction) (C)": "60.0", )json"
      R"json("Max Graphics Package Power (W)": "750", "Current Socket Graphics Package Power (W)": "300", )json"
      R"json("sclk clock speed:": "(1500Mhz)"}, "card1": {"Temperature (Sensor edge) (C)": "30.0"}})json"
      "\n";
  ExpectFigures(Read("1754585900\n" + cards + "1754585910\nWARNING: low power state\n" + cards),
                {{"mean_gpu_temp_c", 60}, {"mean_gpu_power_w", 300}, {"mean_sm_clock_mhz", 1500}, {"duration_s", 10}});
  const std::string table =
      "device,Temperature (Sensor edge) (C),Average Graphics Package Power (W)\ncard0,41.0,90.0\n\n";
  const json run = Read("WARNING: x\n1754585900\n" + table + "1754585905\n" + table);
  ExpectFigures(run, {{"mean_gpu_temp_c", 41}, {"mean_gpu_power_w", 90}, {"duration_s", 5}});
  EXPECT_EQ(run["setup"]["temp_sensor"], "edge");
  EXPECT_THAT(Warnings(), HasSubstr("only edge"));
}

TEST_F(ToolLogs, AmdSmiMemIsATemperatureOnlyInMetric) {
  const std::string header = "timestamp,gpu,gfx_activity,socket_power,edge,hotspot,mem\n";
  ExpectFigures(Read(header + "1754585900,0,90,400,N/A,70,55\n" + header + "1754585910,0,90,600,N/A,70,55\n"),
                {{"mean_gpu_power_w", 500}, {"max_mem_temp_c", 55}, {"mean_gpu_util_pct", 90}, {"duration_s", 10}});
  EXPECT_TRUE(Read("gpu,power_usage,hotspot_temperature,gfx,mem\n0,140,45,10,30\n")["max_mem_temp_c"].is_null());
  Read(header + "1754585900,0,90,400,N/A,70,55\n1754585910,0,90,oops,N/A,70,55\n");
  EXPECT_EQ(Skipped(), 1);
  const std::string gpus = R"([{"gpu": 2, "power": {"socket_power": {"value": 140, "unit": "W"}},
      "temperature": {"edge": "N/A", "hotspot": {"value": 45, "unit": "C"}, "mem": 38}}])";
  for (const std::string& text : {gpus, R"({"gpu_data": )" + gpus + "}"})
    ExpectFigures(Read(text), {{"mean_gpu_power_w", 140}, {"mean_gpu_temp_c", 45}, {"max_mem_temp_c", 38}});
}

TEST_F(ToolLogs, ATableWhoseEdgeIsHotterThanItsJunctionIsQueried) {
  const std::string header = "timestamp,device,temp_edge_celsius,temp_junction_celsius\n";
  ExpectFigures(Read(header + "1754585900,card0,51,44\n"), {{"mean_gpu_temp_c", 44}});
  EXPECT_THAT(Warnings(), HasSubstr("mislabelled"));
  Read(header + "1754585900,card0,44,51\n");
  EXPECT_THAT(Warnings(), Not(HasSubstr("mislabelled")));
}

TEST_F(ToolLogs, ChartExportLeavesOutCompanionsAndNamesItsRuns) {
  const json run = Read(
      "Relative Time (Process),a - system/gpu.0.powerWatts,a - system/gpu.0.powerWatts__MAX,"
      "b - system/gpu.0.powerWatts\n0,100,900,\n10,100,900,50\n20,100,900,50\n");
  ExpectFigures(run["hosts"][0], {{"max_gpu_power_w", 100}, {"duration_s", 20}});
  EXPECT_THAT(Warnings(), HasSubstr("2 runs (a"));
}

constexpr const char* kEmissions =
    "timestamp,run_id,duration,emissions,gpu_energy,energy_consumed,gpu_count,latitude,pue\n"
    "2025-01-01T10:30:00,a,1800,0.3,0.6,0.9,2,48.8566,1.5\n2025-01-01T11:00:00,a,3600,0.6,1.2,1.8,2,48.8566,1.5\n";

TEST_F(ToolLogs, CodeCarbonTakesTheLastTotalsWithoutOverhead) {
  const json run = Read(std::string(kEmissions) + "2,48.8566,1.5\n");
  EXPECT_EQ(Skipped(), 1);
  ExpectFigures(run, {{"duration_s", 3600},
                      {"gpu_energy_kwh", 0.8},
                      {"host_energy_kwh", 1.2},
                      {"co2_kg", 0.6},
                      {"mean_gpu_power_w", 400}});
  EXPECT_EQ(run["gpu_energy_method"], "stated");
  EXPECT_EQ(run["gpu_power_method"], "derived");
  EXPECT_THAT(result.dump(), Not(HasSubstr("48.85")));
  EXPECT_THAT(test::RunProgram({"summary", dir.Path("log.txt"), "--html", dir.Path("page.html")}).out,
              HasSubstr("2 GPUs over"));
  EXPECT_TRUE(
      Read(std::string(kEmissions) + "2025-01-02T11:00:00,b,60,0.1,0,0.1,2,48.8566,1\n")["gpu_energy_kwh"].is_null());
  EXPECT_THAT(Warnings(), HasSubstr("2 runs"));
}

TEST_F(ToolLogs, DeepSpeedGivesTheTrainingRateOnly) {
  const std::string forward =
      "--- DeepSpeed Flops Profiler ---\nworld size:   4\n"
      "fwd FLOPS per GPU = fwd flops per GPU / fwd latency:  9 TFLOPS\n";
  EXPECT_THAT(test::RunProgram({"summary", dir.Write("forward.txt", forward)}).err, HasSubstr("no training rate"));
  ExpectFigures(
      Read(forward +
           "[rank0]: FLOPS per GPU = 3 * fwd flops per GPU / iter latency:  750 GFLOPS\nsamples/second: 12.5\n"),
      {{"tflops_per_gpu", 0.75}, {"gpu_count", 4}, {"samples_per_s", 12.5}});
}

TEST_F(ToolLogs, AFolderMergesIntoOneRun) {
  dir.Write("run/emissions.csv", kEmissions);
  dir.Write("run/checkpoint-5/trainer_state.json", R"({"log_history": [{"loss": 1}], "total_flos": 5})");
  dir.Write("run/trainer_state.json", R"({"log_history": [{"train_loss": NaN, "train_runtime": 3600,
      "train_samples_per_second": 8, "train_steps_per_second": 1}], "total_flos": 7.2e17})");
  dir.Write("run/wandb-events.jsonl",
            R"({"system.gpu.0.temp": 60, "system.gpu.process.0.temp": 1, "_timestamp": 1735725600})"
            "\n"
            R"({"system.gpu.0.temp": 70, "system.cpu": NaN, "_timestamp": 1735725610})"
            "\n");
  const json run = ReadPath(dir.Path("run"));
  ExpectFigures(run, {{"tflops_per_gpu", 100},
                      {"samples_per_s", 8},
                      {"mean_gpu_temp_c", 65},
                      {"duration_s", 10},
                      {"mean_gpu_power_w", 400}});
  EXPECT_EQ(run["tflops_method"], "derived");
  EXPECT_TRUE(Read(R"({"train_runtime": 363.7, "train_samples_per_second": 1.905})")["samples_per_s"].is_null());
}

// 400 steps, whose losses were 4, 3, 2 and 1 for a hundred steps each.
TEST_F(ToolLogs, AResumedTrainerGivesNoThroughput) {
  const auto read = [&](const std::string& train_loss) {
    const std::string totals = R"("train_loss": )" + train_loss + R"(, "train_runtime": 1000, "total_flos": 1e17,
        "train_samples_per_second": 8, "train_steps_per_second": 0.4)";
    dir.Write("run/gpu01.csv", "time,gpu,power_w\n0,0,500\n10,0,500\n");
    dir.Write("run/all_results.json", "{" + totals + "}");
    dir.Write("run/trainer_state.json", R"({"log_history": [{"loss": 4, "step": 100}, {"loss": 3, "step": 200},
        {"eval_loss": 9, "step": 200}, {"loss": 2, "step": 300}, {"loss": 1, "step": 400}, {"step": 400, )" +
                                            totals + "}]}");
    return ReadPath(dir.Path("run"));
  };
  ExpectFigures(read("2.5"), {{"tflops_per_gpu", 100}, {"samples_per_s", 8}});
  const json resumed = read("0.75");  // from step 200: (200 + 100) / 400
  for (const char* key : {"tflops_per_gpu", "samples_per_s", "work_flops"})
    EXPECT_TRUE(resumed.at(key).is_null()) << key;
  EXPECT_THAT(Warnings(), HasSubstr("resumed"));
}

TEST_F(ToolLogs, NodePowerAloneSaysNothingOfGpus) {
  const json run = Read("timestamp,node_power_w\n1754585900,5000\n1754585910,5000\n");
  ExpectFigures(run, {{"mean_node_power_w", 5000}, {"duration_s", 10}});
  EXPECT_TRUE(run["gpu_count"].is_null());
  EXPECT_THAT(test::RunProgram({"summary", dir.Path("log.txt")}).out, Not(HasSubstr("GPU")));
}

TEST(SummaryFacts, RatesReachTheirGpusAndGiveTheMean) {
  RunFacts facts;
  facts.gpus.resize(2);
  facts.gpus[0].gpu.index = 0;
  facts.gpus[0].tflops = 10;
  facts.gpus[1].gpu.index = 1;
  facts.gpus[1].tflops = 20;
  telemetry::RunSummary summary;
  summary.hosts.emplace_back().gpus.emplace_back().identity.index = 1;
  CompleteFromFacts(facts, summary);
  EXPECT_EQ(summary.tflops_per_gpu, 15);
  EXPECT_EQ(summary.hosts[0].gpus[0].tflops, 20);
  ASSERT_EQ(summary.unsampled_gpus.size(), 1U);
  EXPECT_EQ(summary.unsampled_gpus[0].tflops, 10);
}

TEST_F(ToolLogs, RealFilesGiveTheExpectedValues) {
  REFERENCE_OR_SKIP(data, "telemetry/data");
  const json all = json::parse(test::ReadFile(data + "/expected.json"));
  const auto read = [&](const std::string& name) { return ReadPath(data + "/" + name); };
  for (const auto& [name, expected] : all.items()) {
    SCOPED_TRACE(name);
    if (name.starts_with("codecarbon/")) {
      const json run = read(name);
      ExpectFigures(run, {{"host_energy_kwh", expected["energy_kwh_last_row_per_run"]},
                          {"duration_s", expected["duration_s_last_row_per_run"]}});
      const double gpu_kwh = expected.value("gpu_energy_kwh_last_row_per_run", 0.0);
      EXPECT_NEAR(run["gpu_energy_kwh"].is_null() ? 0 : run["gpu_energy_kwh"].get<double>(), gpu_kwh, 1e-9);
      EXPECT_EQ(Skipped(), expected["broken_rows_skipped"]);
    } else if (name.starts_with("hf-trainer/")) {
      ExpectFigures(read(name), {{"duration_s", expected["train_runtime"]},
                                 {"samples_per_s", expected["train_samples_per_second"]}});
    }
  }
  ExpectFigures(read("hf-trainer"), {{"work_flops", 1.13456297e19}});
  ExpectFigures(read("deepspeed"), {{"tflops_per_gpu", 0.53338}, {"gpu_count", 2}, {"samples_per_s", 50.25}});
  ExpectFigures(read("amd/mi100_rocm602.json"),
                {{"mean_gpu_temp_c", 55.75}, {"mean_gpu_power_w", 40.5}, {"gpu_count", 4}});
  const json power = read("amd/mi300x8_power.csv");
  ExpectFigures(power, {{"samples", 4312}, {"max_gpu_power_w", 751}, {"gpu_energy_kwh", 3712056.5 / 3.6e6}});
  ExpectFigures(read("amd/mi300x8_temp.csv"), {{"samples", 4288}, {"duration_s", 2751}});
  EXPECT_THAT(Warnings(), HasSubstr("mislabelled"));
  const json edge = test::RunJson({"summary", data + "/amd/mi300x8_temp.csv", "--columns", "temp_edge_celsius=temp_c"});
  ExpectFigures(edge["runs"][0], {{"max_gpu_temp_c", 67}, {"spread_of_peaks_c", 21}});
}

}  // namespace
}  // namespace gputriage
