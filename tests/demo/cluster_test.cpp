#include "demo/cluster.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "demo/history.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::demo {
namespace {

using test::ScratchDir;

std::map<std::string, std::size_t> FileHashes(const std::string& folder) {
  std::map<std::string, std::size_t> hashes;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file()) continue;
    hashes[entry.path().lexically_relative(folder)] = std::hash<std::string>{}(test::ReadFile(entry.path()));
  }
  return hashes;
}

std::string Label(const std::string& kind, const std::string& host, std::optional<int> gpu) {
  return kind + " on " + host + (gpu ? " GPU " + std::to_string(*gpu) : "");
}

void ExpectOnlyPlanted(const nlohmann::json& result, const std::vector<PlantedProblem>& planted) {
  std::set<std::string> expected;
  for (const PlantedProblem& problem : planted) expected.insert(Label(problem.kind, problem.host, problem.gpu));
  std::set<std::string> found;
  for (const nlohmann::json& finding : result.at("findings")) {
    const nlohmann::json& gpu = finding.at("gpu");
    const std::string host = finding.at("host").is_null() ? "" : finding.at("host").get<std::string>();
    const std::string label =
        Label(finding.at("kind"), host, gpu.is_null() ? std::nullopt : std::optional(gpu.get<int>()));
    if (finding.at("severity") != "info" || expected.contains(label)) found.insert(label);
  }
  EXPECT_THAT(found, testing::ContainerEq(expected));
}

TEST(Cluster, TheSeedDecidesEveryByte) {
  const ScratchDir dir;
  WriteCluster(dir.Path("first"), 7);
  WriteCluster(dir.Path("second"), 8);
  const auto first = FileHashes(dir.Path("first"));
  for (const auto& [name, hash] : FileHashes(dir.Path("second"))) {
    EXPECT_EQ(hash == first.at(name), name == "inventory.csv") << name;
  }

  WriteCluster(dir.Path("second"), 7);
  EXPECT_EQ(FileHashes(dir.Path("second")), first);
  EXPECT_THAT(test::ReadFile(dir.Path("first/README.txt")), testing::HasSubstr("synthetic"));
}

TEST(Cluster, NoJobRunsOnAFullOrDownNode) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    const History history = SimulateHistory(MakeScenario(seed));
    ASSERT_GT(history.runs.size(), 300U);
    std::map<std::string, std::map<double, int>> changes;
    const auto take = [&](const std::string& host, const Period& period, int gpus) {
      changes[host][period.start_s] += gpus;
      changes[host][period.end_s] -= gpus;
    };
    for (const Downtime& downtime : history.downtimes) take(downtime.host, downtime.period, 8);
    for (const auto& run : history.runs) {
      for (const std::string& host : run.hosts) take(host, run.period, run.gpus_per_node);
    }
    for (const auto& [host, by_time] : changes) {
      int taken = 0;
      for (const auto& [time_s, change] : by_time) EXPECT_LE(taken += change, 8) << host << " at " << time_s;
    }
  }
}

TEST(Cluster, LeavesSomeoneElsesFolderAlone) {
  const ScratchDir dir;
  dir.Write("logs/README.txt", "our cluster\n");
  dir.Write("logs/nvidia-smi/node01.csv", "real readings\n");
  const auto before = FileHashes(dir.Path("logs"));
  EXPECT_THROW(WriteCluster(dir.Path("logs"), 1), UsageError);
  EXPECT_EQ(FileHashes(dir.Path("logs")), before);
}

TEST(Cluster, ReadsBackWithNothingSkipped) {
  const ScratchDir dir;
  WriteCluster(dir.Path("cluster"), 1);
  const nlohmann::json result = test::RunJson({"summary", dir.Path("cluster")});
  EXPECT_EQ(result.at("runs").at(0).at("gpu_count"), 22 * 8 - 1);
  std::set<std::string> formats;
  for (const nlohmann::json& input : result.at("inputs")) {
    EXPECT_EQ(input.at("skipped"), 0) << input;
    formats.insert(input.at("format").dump());
  }
  EXPECT_GE(formats.size(), 3U);
}

TEST(Cluster, TheDemoFindsWhatWasPlantedAndNothingElse) {
  const ScratchDir dir;
  const std::vector<PlantedProblem> planted = WriteCluster(dir.Path("truth"), 1);
  ASSERT_FALSE(planted.empty());
  ExpectOnlyPlanted(test::RunJson({"demo", "--out", dir.Path("demo")}), planted);
}

TEST(Cluster, TheTracesAgreeWithTheTelemetry) {
  const ScratchDir dir;
  WriteCluster(dir.Path("cluster"), 1);
  EXPECT_EQ(test::RunJson({"stragglers", dir.Path("cluster/traces/job-4102")}).at("verdict"), "healthy");

  // When the job is profiled, node03.csv has GPU 5 at 1485 MHz among peers at 1860. Compute is 95% of a step.
  const nlohmann::json slow = test::RunJson({"stragglers", dir.Path("cluster/traces/job-4109")});
  EXPECT_EQ(slow.at("causes").at(0), "slow_worker");
  EXPECT_NEAR(slow.at("slowdown_median_ideal").get<double>(), 1 + 0.95 * (1860.0 / 1485 - 1), 0.03);
}

TEST(Cluster, TheDiagnosisDoesNotDependOnTheSeed) {
  const ScratchDir dir;
  for (std::uint64_t seed = 2; seed <= 6; ++seed) {
    SCOPED_TRACE(seed);
    const std::vector<PlantedProblem> planted = WriteCluster(dir.Path("cluster"), seed);
    ExpectOnlyPlanted(test::RunJson({"diagnose", dir.Path("cluster")}), planted);
  }
}

}  // namespace
}  // namespace gputriage::demo
