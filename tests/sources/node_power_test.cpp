#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "sources/bmc/sensor_names.h"
#include "support/locations.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::sources {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

json Summarise(const std::string& content, std::vector<std::string> flags = {}) {
  const test::ScratchDir dir;
  flags.insert(flags.begin(), {"summary", dir.Write("node.txt", content)});
  return test::RunJson(flags);
}

json RunOf(const std::string& content, std::vector<std::string> flags = {}) {
  return Summarise(content, std::move(flags)).at("runs").at(0);
}

std::string Refusal(const std::string& content) {
  const test::ScratchDir dir;
  const test::Outcome outcome = test::RunProgram({"summary", dir.Write("node.txt", content)});
  EXPECT_EQ(outcome.status, 2);
  return outcome.err;
}

double EnergyJ(const json& run) { return run.at("node_energy_kwh").get<double>() * 3.6e6; }

// As 1.8.19 prints it.
std::string Dcmi(int power_w, std::string_view time) {
  return fmt::format(
      "\n    Instantaneous power reading:   {} Watts\n    Minimum during sampling period:   10 Watts\n"
      "    Maximum during sampling period:   9999 Watts\n    Average power reading over sample period:   77 Watts\n"
      "    IPMI timestamp:    {}    Sampling period:    00000001 Seconds.\n    Power reading state is:   "
      "deactivated\n\n",
      power_w, time);
}

TEST(SensorNames, TellTheNodeFromItsParts) {
  for (const char* name : {"Pwr Consumption", "PWR_SYSTEM", "Sys Power", "Total_Power", "Power Meter", "InputPower"}) {
    EXPECT_THAT(NodePowerSensors({"PSU1 Power", name, "GPU Total Power", "Sys Fan Pwr", "PWR_GB_TOT_HSC"}),
                ElementsAre(name));
  }
  EXPECT_THAT(NodePowerSensors({"Power Supply", "Power 1", "VDD_CORE", "Node 2 Power"}), IsEmpty());
  EXPECT_EQ(InletSensor({"TEMP_MB_INLET", "TEMP_AMBIENT", "PSU1 Inlet Temp"}), "TEMP_AMBIENT");
  EXPECT_EQ(InletSensor({"Exhaust Temp", "System Board Inlet Temp"}), "System Board Inlet Temp");
  EXPECT_EQ(InletSensor({"Temp 1", "System Temp", "Coolant Inlet", "HGX_Inlet_0_Temp"}), "");
}

TEST(Ipmitool, ReadsEverySensorLayout) {
  for (const char* text : {
           "PS1 | 900 Watts | ok\nSys Power | 1750 Watts | ok\nInlet | 25 degrees C | ok\nLED | 0x00 | ok\n",
           "Sys Power | 77h | ok | 7.1 | 1750 Watts, Presence detected\nInlet | 04h | ok | 7.1 | 77 degrees F\n",
           "Sys Power | 1750,000 | Watts | ok | na | na\nInlet | 25.000 | degrees C | nc | na | na\nX | 0x0 | discrete "
           "| 0x0080| na\n",
           "Sys Power,1750,Watts,ok\r\nInlet,25,degrees C,ok\r\nFan,,,ns",
           "\"Sys Power\";1750;Watts;ok\nInlet;25,0;\"degrees C\";ok\n",
           "Sensor ID : Sys Power (0x1)\n Sensor Reading : 1750 (+/- 9) Watts\n Status : ok\n\n"
           "Sensor ID : Inlet (0x2)\n Sensor Reading : 25 (+/- 0) degrees C\n",
       }) {
    const json run = RunOf(text, {"--strict"});
    EXPECT_EQ(run["mean_node_power_w"], 1750) << text;
    EXPECT_EQ(run["mean_inlet_temp_c"], 25) << text;
    EXPECT_TRUE(run["node_energy_kwh"].is_null());
  }
}

TEST(Ipmitool, AsksWhichOfTwoMetersIsMeant) {
  const std::string text = "Total Power | 900 Watts | ok\nSys Power | 700 Watts | ok\n";
  EXPECT_THAT(Refusal(text), HasSubstr("\"Sys Power\" and \"Total Power\""));
  EXPECT_EQ(RunOf(text, {"--columns", "Sys Power=node_power_w"})["mean_node_power_w"], 700);
}

TEST(Ipmitool, SaysWhenTheMeterGivesNothing) {
  EXPECT_THAT(Refusal(Dcmi(0, "Unspecified")), HasSubstr("only 0 or 65535"));
  EXPECT_THAT(Summarise("Total Power,x,Watts,ok\nInlet,20,degrees C,ok\n")["warnings"].dump(), HasSubstr("no number"));
}

TEST(Ipmitool, KeepsToOneMeterWhenAReadingFails) {
  const json result = Summarise(
      "Power | 10 Watts | ok\nTotal Power | 1000 Watts | ok\nPower | 10 Watts | ok\nTotal Power | no reading | ns\n"
      "Power | 10 Watts | ok\nTotal Power | 3000 Watts | ok\n",
      {"--interval", "5s"});
  EXPECT_EQ(result["inputs"][0]["skipped"], 1);
  EXPECT_NEAR(EnergyJ(result["runs"][0]), 2000 * 10, 1e-6);
}

TEST(Ipmitool, PrefersTheHostsTimeAndDropsBogusWatts) {
  const std::string_view bmc_time = "02/14/24 10:00:00 UTC";
  const json result = Summarise("2026-03-01 12:00:00" + Dcmi(1000, bmc_time) + "2026-03-01 12:00:10" +
                                Dcmi(65535, bmc_time) + "2026-03-01 12:00:20" + Dcmi(0, bmc_time) +
                                "2026-03-01 12:00:30" + Dcmi(2000, bmc_time) + "    Instantaneous power reading:   2");
  EXPECT_EQ(result["inputs"][0]["skipped"], 3);
  EXPECT_EQ(result["runs"][0]["start"], "2026-03-01T12:00:00Z");
  EXPECT_NEAR(EnergyJ(result["runs"][0]), 1500 * 30, 1e-6);
}

TEST(Ipmitool, TrustsTheBmcsClockOnlyAsFarAsItDeserves) {
  const auto run_of = [](const char* first, const char* second) {
    return RunOf(Dcmi(1000, first) + Dcmi(2000, second));
  };
  const json dated = run_of("03/25/2026 11:59:55 PM UTC", "03/26/2026 12:00:05 AM UTC");
  EXPECT_EQ(dated["start"], "2026-03-25T23:59:55Z");
  for (const json& run : {run_of("03/06/25 23:59:55 UTC", "03/07/25 00:00:05 UTC"),
                          run_of("Thu Jan  1 05:00:00 1970", "Thu Jan  1 05:00:10 1970")}) {
    EXPECT_TRUE(run["start"].is_null());
    EXPECT_NEAR(EnergyJ(run), 1500 * 10, 1e-6);
  }
  for (const json& run :
       {run_of("03/25/26 10:00:00 UTC", "03/25/26 10:00:00 UTC"), run_of("Unspecified", "Unspecified"),
        run_of("03/25/26 10:00:00 UTC", "03/25/26 09:00:00 UTC")}) {
    EXPECT_EQ(run["mean_node_power_w"], 1500);
    EXPECT_TRUE(run["node_energy_kwh"].is_null());
  }
}

TEST(Ipmitool, ReadsStampsAndHostsBeforeEachLine) {
  const json run = RunOf(
      "1772366400 gpu1: Total Power | 1000 Watts | ok\n1772366400 gpu2: Total Power | 3000 Watts | ok\n"
      "1772366410 gpu1: Total Power | 1000 Watts | ok\n1772366410 gpu2: Total Power | 3000 Watts | ok\n");
  EXPECT_EQ(run["host_count"], 2);
  EXPECT_NEAR(EnergyJ(run), 4000 * 10, 1e-6);
  EXPECT_NEAR(EnergyJ(RunOf("[2026-03-01 12:00:00]  Instantaneous power reading: 500 Watts\n"
                            "[2026-03-01 12:00:04]  Instantaneous power reading: 700 Watts\n")),
              600 * 4, 1e-6);
}

std::string Resource(std::string_view path, std::string_view members) {
  return fmt::format("{{\n  \"@odata.id\": \"/redfish/v1/{}\",\n  {}\n}}", path, members);
}

std::string Power(std::string_view watts, const std::string& chassis = "1") {
  return Resource(
      "Chassis/" + chassis + "/Power",
      fmt::format(
          R"("PowerControl": [{{"Name": "CPU Power", "PowerConsumedWatts": 50}}, {{"Name": "{{", "PowerConsumedWatts": {}}}])",
          watts));
}

TEST(Redfish, ReadsALoopOfCurlWithADamagedReply) {
  const json result = Summarise("1772366400\n" + Power("1000") + "1772366410\n" + Power("7").substr(0, 30) +
                                "1772366420\n" + Power("null") + "1772366430\n" + Power("\"2000.0\""));
  EXPECT_EQ(result["inputs"][0]["skipped"], 1);
  EXPECT_EQ(result["runs"][0]["node_samples"], 2);
}

TEST(Redfish, UsesTheEnergyCounter) {
  const auto metrics = [](double kwh) {
    return Resource("Chassis/1/EnvironmentMetrics",
                    fmt::format(R"("PowerWatts": {{"Reading": 1000}}, "EnergykWh": {{"Reading": {}}})", kwh));
  };
  EXPECT_NEAR(EnergyJ(RunOf("2026-03-01T12:00:00Z\n" + metrics(5) + "2026-03-01T12:01:00Z\n" + metrics(5.02))), 72000,
              1e-3);
}

TEST(Redfish, NeverTakesAPartForTheNode) {
  const std::string_view watts = R"("PowerWatts": {"Reading": 300})";
  for (const char* gpu :
       {"Chassis/HGX_GPU_SXM_2", "Chassis/HGX_GPU_1", "Systems/HGX_Baseboard_0/Processors/GPU_SXM_2"}) {
    const json run = RunOf(Resource(std::string(gpu) + "/EnvironmentMetrics", watts));
    EXPECT_TRUE(run["mean_node_power_w"].is_null());
    EXPECT_EQ(run["gpus"][0]["gpu"], 1);
    EXPECT_EQ(run["mean_gpu_power_w"], 300);
  }
  EXPECT_THAT(Refusal(Resource("Chassis/HGX_Chassis_0/EnvironmentMetrics", watts)), HasSubstr("only a part"));
  EXPECT_THAT(Refusal(fmt::format("{{{}}}", watts)), HasSubstr("@odata.id"));
  EXPECT_THAT(Refusal(Power("0")), HasSubstr("unknown"));
  EXPECT_THAT(Refusal(Power("100", "A") + Power("200", "B")), HasSubstr("several chassis"));
}

TEST(Redfish, TellsMarginsFromTemperatures) {
  const json run = RunOf(Resource("Chassis/DGX/Thermal", R"("Temperatures": [
    {"Name": "TLIMIT_GB_SXM1", "ReadingCelsius": 50, "PhysicalContext": "Intake"},
    {"Name": "TEMP_GB_SXM1", "ReadingCelsius": 35}, {"Name": "TEMP_GB_SXM1_M", "ReadingCelsius": 40},
    {"Name": "Inlet", "ReadingCelsius": 0, "Status": {"State": "Absent"}}, {"Name": "Ambient", "ReadingCelsius": 20}])"));
  EXPECT_EQ(run["max_gpu_temp_c"], 35);
  EXPECT_EQ(run["max_mem_temp_c"], 40);
  EXPECT_EQ(run["mean_inlet_temp_c"], 20);
}

TEST(MlperfPower, TakesItsSpanFromTheReadings) {
  const json result = Summarise(R"(:::MLLOG {"time_ms": 1772366000000, "key": "power_measurement_start", "value": null}
:::MLLOG {"time_ms": 1772366400000, "key": "power_reading", "value": 4000}
:::MLLOG {"time_ms": 1772366402500, "key": "power_reading", "value": 6000.0}
:::MLLOG {"time_ms": 1772366405000, "key": "power_reading", "value": 60)");
  EXPECT_EQ(result["inputs"][0]["skipped"], 1);
  EXPECT_NEAR(EnergyJ(result["runs"][0]), 5000 * 2.5, 1e-6);
}

TEST(NodePowerReference, LogsGiveTheExpectedEnergy) {
  REFERENCE_OR_SKIP(data, "telemetry/data");
  const json expected = json::parse(test::ReadFile(data + "/expected.json"));
  for (const char* file : {"ipmi/dcmi_loop_1.8.19_simulated_bmc.txt", "mlperf-power/h100x8_unet3d_ac.txt"}) {
    const json run = test::RunJson({"summary", data + "/" + file, "--strict"})["runs"][0];
    EXPECT_EQ(run["node_samples"], expected[file]["readings"]);
    EXPECT_NEAR(run["duration_s"].get<double>(), expected[file]["duration_s"].get<double>(), 1e-6);
    EXPECT_NEAR(EnergyJ(run), expected[file]["energy_j"].get<double>(), 0.01);
  }
}

TEST(NodePowerReference, SnapshotsGiveTheExpectedReadings) {
  REFERENCE_OR_SKIP(data, "telemetry/data");
  const json expected = json::parse(test::ReadFile(data + "/expected.json"));
  struct Case {
    const char* file;
    const char* ours;
    const char* theirs;  // null where we must not give a value
  };
  for (const auto& [file, ours, theirs] : std::initializer_list<Case>{
           {"ipmi/dcmi_asctime.txt", "/runs/0/mean_node_power_w", "/mean_node_power_w"},
           {"ipmi/sdr_elist.txt", "/runs/0/mean_node_power_w", nullptr},
           {"ipmi/sdr_elist.txt", "/runs/0/mean_inlet_temp_c", "/max_temp_c"},
           {"ipmi/sdr_elist.txt", "/inputs/0/records", "/sensor_lines"},
           {"ipmi/sdr_hp.txt", "/runs/0/mean_node_power_w", "/watts/Power Meter"},
           {"ipmi/sdr_hp.txt", "/runs/0/mean_inlet_temp_c", nullptr},
           {"ipmi/sdr_hp.txt", "/inputs/0/records", "/sensor_lines"},
           {"ipmi/sensor_1.8.19_simulated_bmc.txt", "/runs/0/mean_node_power_w", "/watts/Total Power"},
           {"ipmi/sensor_1.8.19_simulated_bmc.txt", "/runs/0/mean_inlet_temp_c", "/max_temp_c"},
           {"redfish/dell_power.json", "/runs/0/mean_node_power_w", "/PowerConsumedWatts/0"},
           {"redfish/dgx_h100_thermal.json", "/runs/0/mean_inlet_temp_c", "/min_reading_c"},
           {"redfish/hp_ilo4_thermal.json", "/runs/0/mean_inlet_temp_c", "/min_reading_c"},
           {"redfish/hgx_gpu3_environment.json", "/runs/0/mean_gpu_power_w", "/PowerWatts"},
           {"redfish/hgx_gpu3_environment.json", "/runs/0/mean_node_power_w", nullptr},
           {"redfish/hgx_gpu5_thermal_metrics.json", "/runs/0/max_mem_temp_c", "/readings_c/0"},
           {"redfish/hgx_gpu5_thermal_metrics.json", "/runs/0/max_gpu_temp_c", "/readings_c/1"},
       }) {
    const json actual = test::RunJson({"summary", data + "/" + file, "--strict"}).at(json::json_pointer(ours));
    EXPECT_EQ(actual, theirs == nullptr ? json() : expected.at(file).at(json::json_pointer(theirs))) << file << ours;
  }
  EXPECT_THAT(test::RunProgram({"summary", data + "/redfish/dgx_h100_power.json"}).err,
              HasSubstr("PowerConsumedWatts is absent"));
}

}  // namespace
}  // namespace gputriage::sources
