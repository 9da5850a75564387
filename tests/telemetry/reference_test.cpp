// Real logs against values that were worked out independently. Those means are not weighted by time, hence the 2%.
#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "support/locations.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage {
namespace {

using nlohmann::json;

constexpr double kMeanTolerance = 0.02;
constexpr double kEnergyTolerance = 0.01;

std::vector<std::string> Arguments(const std::filesystem::path& file) {
  std::vector<std::string> arguments = {"summary", file};
  const std::string name = file.filename();
  if (name.starts_with("noheader_epoch_prefix")) {
    arguments.insert(
        arguments.end(),
        {"--columns", "timestamp,index,power.draw,temperature.gpu,clocks.current.graphics,utilization.gpu"});
  } else if (name.starts_with("noheader_units")) {
    arguments.insert(arguments.end(),
                     {"--columns", "power.draw,temperature.gpu,temperature.memory,utilization.gpu,utilization.memory"});
  }
  return arguments;
}

void ExpectClose(const json& actual, const json& expected, double tolerance, const std::string& what) {
  ASSERT_TRUE(actual.is_number()) << what << " is " << actual;
  EXPECT_NEAR(actual.get<double>(), expected.get<double>(), tolerance * expected.get<double>() + 1e-3) << what;
}

void CheckFigures(const json& run, const json& expected) {
  struct Figure {
    const char* theirs;
    const char* ours;
    double tolerance;
  };
  for (const auto& [theirs, ours, tolerance] : std::initializer_list<Figure>{
           {"gpus", "gpu_count", 0},
           {"hosts", "host_count", 0},
           {"rows", "samples", 0},
           {"readings", "node_samples", 0},
           {"duration_s", "duration_s", 0},
           {"max_temp_c", "max_gpu_temp_c", 0},
           {"max_gpu_power_w", "max_gpu_power_w", 0},
           {"mean_temp_c", "mean_gpu_temp_c", kMeanTolerance},
           {"mean_gpu_power_w", "mean_gpu_power_w", kMeanTolerance},
           {"total_gpu_power_w", "total_gpu_power_w", kMeanTolerance},
           {"mean_node_power_w", "mean_node_power_w", kMeanTolerance},
           {"mean_sm_clock_mhz", "mean_sm_clock_mhz", kMeanTolerance},
           {"mean_clock_mhz", "mean_sm_clock_mhz", kMeanTolerance},
           {"mean_spread_c", "mean_spread_c", kMeanTolerance},
           {"max_spread_c", "max_spread_c", kMeanTolerance},
           {"spread_of_means_c", "spread_of_means_c", kMeanTolerance},
           {"spread_of_peaks_c", "spread_of_peaks_c", 0},
       }) {
    if (expected.contains(theirs)) ExpectClose(run.at(ours), expected[theirs], tolerance, theirs);
  }
}

void CheckEnergy(const json& run, const json& expected) {
  const json& kwh = run.at(expected.contains("mean_node_power_w") ? "node_energy_kwh" : "gpu_energy_kwh");
  for (const char* key : {"energy_j", "energy_counter_j"}) {
    if (!expected.contains(key)) continue;
    ASSERT_TRUE(kwh.is_number());
    ExpectClose(kwh.get<double>() * 3.6e6, expected[key], kEnergyTolerance, key);
  }
}

void CheckGpus(const json& run, const json& expected) {
  std::map<std::string, int> gpus_by_host;
  for (const json& gpu : run.at("gpus")) {
    ++gpus_by_host[gpu.at("host")];
    if (!expected.contains("mean_temp_by_gpu_c")) continue;
    const json& means = expected["mean_temp_by_gpu_c"];
    const std::string key =
        means.contains(gpu.at("gpu").dump()) ? gpu.at("gpu").dump() : gpu.at("gpu_uuid").get<std::string>();
    ExpectClose(gpu.at("mean_gpu_temp_c"), means.at(key), kMeanTolerance, "mean of GPU " + key);
  }
  if (!expected.contains("hosts_by_gpu_count")) return;
  std::map<std::string, int> hosts_by_count;
  for (const auto& [host, count] : gpus_by_host) ++hosts_by_count[std::to_string(count)];
  EXPECT_EQ(json(hosts_by_count), expected["hosts_by_gpu_count"]);
}

void CheckFile(const std::filesystem::path& file, const json& expected) {
  SCOPED_TRACE(file.string());
  const json result = test::RunJson(Arguments(file));
  const json& input = result.at("inputs").at(0);
  EXPECT_EQ(input.at("skipped"), expected.value("ragged_rows_skipped", 0));
  if (expected.contains("series")) {
    EXPECT_EQ(input.at("records"), expected["series"]);
  }
  const json& run = result.at("runs").at(0);
  CheckFigures(run, expected);
  CheckEnergy(run, expected);
  CheckGpus(run, expected);
}

class ReferenceFolder : public testing::TestWithParam<std::string> {};

TEST_P(ReferenceFolder, GivesTheExpectedValues) {
  REFERENCE_OR_SKIP(data, "telemetry/data");
  const json expected = json::parse(test::ReadFile(data + "/expected.json"));
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(data + "/" + GetParam())) {
    CheckFile(entry.path(), expected.at(GetParam() + "/" + entry.path().filename().string()));
    ++files;
  }
  EXPECT_GT(files, 0);
}

INSTANTIATE_TEST_SUITE_P(Telemetry, ReferenceFolder,
                         testing::Values("nvidia-smi-csv", "nvidia-smi-dmon", "dcgmi-dmon", "prometheus",
                                         "multi-gpu-series", "nvidia-smi-xml", "wandb"));

}  // namespace
}  // namespace gputriage
