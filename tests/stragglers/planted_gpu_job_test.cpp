// The kernel-graph replay against simulated GPU jobs, whose true cost is known by running them without the fault.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/gpu_job.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::test {
namespace {

using nlohmann::json;

constexpr double kCostTolerance = 0.1;

json Analyse(const GpuJob& job) {
  const ScratchDir dir;
  WriteGpuJob(job, dir.Path("job"));
  return RunJson({"stragglers", dir.Path("job")});
}

GpuJob WithFault(GpuJob job, JobFault fault, int rank, double factor, int every = 1) {
  job.fault = fault;
  job.faulty_rank = rank;
  job.fault_factor = factor;
  job.fault_every = every;
  return job;
}

int SlowestRank(const json& result) {
  int rank = -1;
  double highest = 0;
  for (const json& worker : result.at("workers")) {
    if (!worker.at("slowdown").is_number() || worker.at("slowdown").get<double>() <= highest) continue;
    highest = worker.at("slowdown");
    rank = worker.at("rank");
  }
  return rank;
}

void ExpectFound(const GpuJob& job, const std::string& cause) {
  const double truth = TrueSlowdown(job);
  ASSERT_GT(truth, 1.2) << "a fault this mild would pass the tolerance unseen";
  const json result = Analyse(job);
  EXPECT_EQ(result.at("verdict"), "straggling");
  EXPECT_EQ(result.at("causes").empty() ? json() : result.at("causes").at(0), cause) << result.at("causes");
  // All members of a collective wait alike for its slowest link, so their times cannot say whose link it is.
  if (job.fault != JobFault::kSlowLink) {
    EXPECT_EQ(SlowestRank(result), job.faulty_rank);
  }
  ASSERT_TRUE(result.at("slowdown_median_ideal").is_number()) << result.at("warnings");
  EXPECT_NEAR(result.at("slowdown_median_ideal").get<double>(), truth, kCostTolerance * truth);
}

void ExpectHealthy(const GpuJob& job) {
  const json result = Analyse(job);
  EXPECT_EQ(result.at("verdict"), "healthy") << result.at("warnings");
  EXPECT_EQ(result.at("causes"), json::array());
  ASSERT_TRUE(result.at("slowdown_median_ideal").is_number());
  EXPECT_NEAR(result.at("slowdown_median_ideal").get<double>(), 1, 0.03);
}

std::vector<GpuJob> Layouts() {
  std::vector<GpuJob> jobs;
  for (const bool overlap : {false, true}) {
    for (const bool skew : {false, true}) {
      jobs.push_back({.overlap = overlap, .clock_skew = skew, .seed = jobs.size()});
      jobs.push_back({.overlap = overlap, .clock_skew = skew, .old_format = true, .seed = jobs.size()});
      jobs.push_back({.data_parallel = 4, .stages = 3, .overlap = overlap, .clock_skew = skew, .seed = jobs.size()});
    }
  }
  return jobs;
}

std::string LayoutName(const testing::TestParamInfo<GpuJob>& info) {
  const GpuJob& job = info.param;
  return std::string(job.stages > 1 ? "Pipeline" : "DataParallel") + (job.overlap ? "Overlapped" : "Blocking") +
         (job.clock_skew ? "Skewed" : "") + (job.old_format ? "OldFormat" : "");
}

class PlantedGpuJob : public testing::TestWithParam<GpuJob> {};
INSTANTIATE_TEST_SUITE_P(Layouts, PlantedGpuJob, testing::ValuesIn(Layouts()), LayoutName);

TEST_P(PlantedGpuJob, NoFault) { ExpectHealthy(GetParam()); }

TEST_P(PlantedGpuJob, SlowGpu) { ExpectFound(WithFault(GetParam(), JobFault::kSlowGpu, 5, 1.7), "slow_worker"); }

TEST_P(PlantedGpuJob, SlowLoader) { ExpectFound(WithFault(GetParam(), JobFault::kSlowLoader, 2, 30), "slow_host"); }

TEST_P(PlantedGpuJob, LinkSlowInSomeSteps) {
  ExpectFound(WithFault(GetParam(), JobFault::kSlowLink, 6, 10, 3), "slow_link");
}

// Other stages move the same bytes among as many ranks, which shows what the transfers should take. A job with one
// group has nothing to compare with: its trace is that of a healthy job on a slower network, and nobody may be blamed.
TEST_P(PlantedGpuJob, LinkSlowThroughout) {
  const GpuJob job = WithFault(GetParam(), JobFault::kSlowLink, 6, 5);
  if (job.stages > 1) {
    ExpectFound(job, "slow_link");
  } else {
    EXPECT_THAT(Analyse(job).at("causes").get<std::vector<std::string>>(), testing::Each("slow_link"));
  }
}

TEST(PlantedGpuJobs, ASlowGpuOnTheLastStageIsNotAHeavyStage) {
  ExpectFound(WithFault({.data_parallel = 4, .stages = 3}, JobFault::kSlowGpu, 9, 1.7), "slow_worker");
}

TEST(PlantedGpuJobs, ASlowLinkHiddenBehindComputeCostsLittle) {
  const GpuJob job = WithFault({}, JobFault::kSlowLink, 6, 2, 3);
  ASSERT_LT(TrueSlowdown(job), 1.02);
  ExpectHealthy(job);
}

// Without group data, nothing says which of a stage's several communication streams belongs with which peer.
TEST(PlantedGpuJobs, AnOldTraceOfAHealthyPipelineBlamesNobody) {
  EXPECT_NE(Analyse({.data_parallel = 4, .stages = 3, .old_format = true}).at("verdict"), "straggling");
}

// The truth itself, against sums done by hand from the simulation's kernel times.
TEST(GpuJobSimulation, ABlockingStepIsTheSumOfItsParts) {
  constexpr double kComputeMs = 6 * (1.4 + 3.3 + 0.12 + 6.6 + 3.0) + 3;
  constexpr double kStepMs = 4 + kComputeMs + 6 * 4.025;
  const GpuJob job{.overlap = false};
  const ScratchDir dir;
  EXPECT_NEAR(WriteGpuJob(job, dir.Path("job")) * 1000 / job.steps, kStepMs, 0.02 * kStepMs);
  EXPECT_NEAR(TrueSlowdown(WithFault(job, JobFault::kSlowGpu, 1, 2)), 1 + kComputeMs / kStepMs, 0.04);
  EXPECT_NEAR(TrueSlowdown(WithFault(job, JobFault::kSlowLoader, 1, 11)), 1 + 40 / kStepMs, 0.04);
  EXPECT_NEAR(TrueSlowdown(WithFault(job, JobFault::kSlowLink, 1, 3)), 1 + 12 * 4.025 / kStepMs, 0.04);
  EXPECT_EQ(json::parse(ReadFile(dir.Path("job/rank7.pt.trace.json"))).at("host_name"), "node02");
}

}  // namespace
}  // namespace gputriage::test
