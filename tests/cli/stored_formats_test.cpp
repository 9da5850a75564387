// Never write the files under data/ again: every later release must open them. All are synthetic.
#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "energy/serving/profile_file.h"
#include "support/locations.h"
#include "support/program.h"
#include "support/scratch_dir.h"
#include "thermal/model_file.h"

namespace gputriage::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

std::string Stored(const std::string& name) { return SourcePath("tests/cli/data/version-1/" + name); }

void ExpectMembers(const json& object, const json& expected) {
  for (const auto& [key, value] : expected.items()) EXPECT_EQ(object.at(key), value) << key;
}

// Six minutes of two GPUs, at 300 W and 60 °C and at 500 W and 70 °C, in a node of 1,500 W.
TEST(StoredVersion1, ARecordingAndItsShardStillOpen) {
  for (const char* name : {"recording", "recording.shard"}) {
    SCOPED_TRACE(name);
    const json result = RunJson({"summary", Stored(name)});
    const json& run = result.at("runs").at(0);
    ExpectMembers(run, json::parse(R"({"start": "2026-03-01T00:00:00Z", "duration_s": 360, "gpu_count": 2,
      "mean_gpu_temp_c": 65, "p95_gpu_temp_c": 70, "max_mem_temp_c": 75, "mean_spread_c": 10, "mean_gpu_util_pct": 90,
      "mean_gpu_power_w": 400, "gpu_energy_kwh": 0.08, "gpu_energy_method": "counter", "mean_sm_clock_mhz": 1900,
      "mean_mem_clock_mhz": 2619, "max_mem_used_mib": 1000, "throttled_power_cap_s": 90, "mean_node_power_w": 1500,
      "node_energy_kwh": 0.15, "mean_inlet_temp_c": 22, "tflops_per_gpu": 500, "work_flops": 3.6e17,
      "work_samples": 9000, "work_tokens": 72000, "samples_per_s": 25, "idle_gpu_power_w": 70, "idle_node_power_w": 600,
      "labels": {"cooling": "air"}, "setup": {"cpu": "synthetic CPU", "driver": "580.10.01"}})"));
    ExpectMembers(run.at("gpus").at(1), json::parse(R"({"host": "synthetic", "gpu": 1, "pci": "0000:11:00",
      "gpu_uuid": "GPU-fa4e0000-0000-4000-8000-000000000001", "model": "NVIDIA H100 80GB HBM3", "tflops": 480})"));
    ExpectMembers(result.at("findings").at(0), json::parse(R"({"id": "burn_failed/synthetic/1/xid",
      "severity": "critical", "first_seen": "2026-03-01T00:02:00Z", "last_seen": "2026-03-01T00:04:00Z",
      "cause": "hardware", "message": "Synthetic message.", "evidence": ["Synthetic evidence."],
      "action": "Synthetic action.", "gpu_hours_lost": 2, "kwh_lost": 1, "basis": "extrapolated"})"));
    EXPECT_THAT(result.at("warnings").dump(), HasSubstr("Synthetic warning."));
  }
}

// A GPU on each, at 300 W and 500 W for an hour.
TEST(StoredVersion1, AShardOfTwoHostsStillOpens) {
  ExpectMembers(RunJson({"summary", Stored("two-hosts.shard")}).at("runs").at(0),
                {{"mean_gpu_power_w", 400}, {"duration_s", 3600}, {"gpu_energy_kwh", 0.8}});
}

// Two GPUs for an hour: one at work at 600 W, and one free at 100 W whose row remapping has failed.
TEST(StoredVersion2, AShardStillGivesItsLedgerAndHealth) {
  const json result = RunJson({"diagnose", SourcePath("tests/cli/data/version-2/hour.shard")});
  ExpectMembers(result.at("ledger").at("gpu_hours"), {{"working", 1}, {"unallocated", 1}});
  EXPECT_NEAR(result.at("ledger").at("kwh").at("total").get<double>(), 0.7, 1e-6);
  ExpectMembers(result.at("findings").at(0), {{"kind", "gpu_fault"}, {"gpu", 1}});
}

// The second hour of two GPUs, of which GPU 1 vanished in the first.
TEST(StoredVersion3, AShardStillKnowsTheGpuThatVanishedBeforeIt) {
  const json result = RunJson({"diagnose", SourcePath("tests/cli/data/version-3/second-hour.shard")});
  ExpectMembers(result.at("ledger").at("gpu_hours"), {{"working", 1}, {"down", 1}});
  ExpectMembers(result.at("findings").at(0), {{"kind", "missing_gpu"}, {"gpu", 1}});
}

TEST(StoredVersion1, AHeatModelStillOpens) {
  const thermal::SavedModel saved = thermal::LoadModelFile(Stored("heat-model.toml"));
  EXPECT_NEAR(saved.model.PowerForW(60, {25}), (60 - 28) / 0.07, 1);
  EXPECT_NEAR(saved.model.poles[2].time_constant_s, 60, 0.1);
  EXPECT_EQ(saved.slowdown_temp_c, 90);
}

// By the formula in docs/calibrate.md, at the reference clock.
TEST(StoredVersion1, AProfileStillOpensAndMeansTheSame) {
  const serving::Profile profile = serving::LoadProfile(Stored("profile.toml"));
  const double time_s = 1e-3 * ((30 * std::pow(2, 0.25) + 1 + 2) / 2 + 4 + 1 + 1);
  const double voltage_squared = 1.2 * 1.2;
  const double energy_j = time_s * 2 * (60 + 60 * voltage_squared) + 5 + 10 * voltage_squared;
  const serving::Cost cost = profile.Iteration(2, 1000, {100, 2000, 20});
  EXPECT_NEAR(cost.time_s, 1.1 * time_s, 1e-9);
  EXPECT_NEAR(cost.energy_j, 0.9 * energy_j, 1e-6);
  EXPECT_EQ(profile.KvCapacityTokens(2), 200'000);
  EXPECT_EQ(profile.power_limit_w, 650);
  EXPECT_EQ(profile.highest_mhz, 1200);
}

TEST(ALaterVersion, IsRefusedWithARemedy) {
  const ScratchDir dir;
  const auto newer = [&](const std::string& name, const std::string& version, const std::string& next) {
    std::string bytes = ReadFile(Stored(name));
    return dir.Write(name, bytes.replace(bytes.find(version), version.size(), next));
  };
  ExpectRefused({"summary", newer("recording.shard", "digests\n\x01", "digests\n\x04")}, "Upgrade gputriage");
  ExpectRefused({"summary", newer("recording/samples.csv", ",1\n", ",2\n")}, "Upgrade gputriage");
  ExpectRefused({"summary", newer("recording/run.json", "recording\": 1", "recording\": 2")}, "newer gputriage");
  const auto refused = testing::ThrowsMessage<InputError>(HasSubstr("Update gputriage"));
  EXPECT_THAT([&] { serving::LoadProfile(newer("profile.toml", "version = 1", "version = 2")); }, refused);
  EXPECT_THAT([&] { thermal::LoadModelFile(newer("heat-model.toml", "version = 1", "version = 2")); }, refused);
}

}  // namespace
}  // namespace gputriage::test
