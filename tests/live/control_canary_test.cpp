#include <gmock/gmock.h>

#include "live/control/canary.h"
#include "live/control/learnt_file.h"
#include "live/control/local_layer.h"
#include "live/control/sources.h"
#include "support/locations.h"
#include "support/scratch_dir.h"

namespace gputriage::live {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

ControlConfig ExampleWithCanary() {
  ControlConfig config = ReadControlConfig(test::SourcePath("examples/control.toml"));
  config.pools[0].canary_gpus = {0, 1, 2, 3};
  return config;
}

// The canary's four GPUs draw 300 W each and the other's 400 W. A request has 900 tokens in and 100 out.
class CanaryPool : public testing::Test {
 protected:
  const CanaryComparison& Serve(int seconds, double canary_per_s, double other_per_s, bool other_is_heard = true) {
    for (int second = 0; second < seconds; ++second) {
      Count(readings[0], canary_per_s, 0.02);
      Count(readings[1], other_per_s, 0);
      canary.Step(++now_s, 1, std::vector{readings[0], other_is_heard ? readings[1] : InstanceReading()});
    }
    return canary.Comparisons().at(0);
  }

  static void Count(InstanceReading& reading, double requests, double late_share) {
    devices::EngineMetrics engine = reading.engine.value_or(devices::EngineMetrics());
    engine.first_tokens.all += requests;
    engine.first_tokens.missed += late_share * requests;
    engine.prompt_tokens += 900 * requests;
    engine.output_tokens += 100 * requests;
    reading.engine = engine;
  }

  ControlConfig config = ExampleWithCanary();
  Canary canary{config};
  std::array<InstanceReading, 2> readings{
      {{{}, std::vector<GpuState>(4, {50, 300, 1830})}, {{}, std::vector<GpuState>(4, {50, 400, 1830})}}};
  double now_s = 0;
};

TEST_F(CanaryPool, OnlyTheCanaryIsControlled) {
  Serve(1, 1, 1);
  LocalLayer local(config, true);
  local.Step(1, 1, readings);
  EXPECT_TRUE(local.Advice()[0]);
  EXPECT_FALSE(local.Advice()[1]);
  EXPECT_EQ(local.Trouble(1), "");
}

TEST_F(CanaryPool, ParkingNeedsEveryWeightAndNoCanary) {
  EXPECT_FALSE(LocalLayer(config, true).Parks(0));
  config.pools[0].canary_gpus.clear();
  EXPECT_TRUE(LocalLayer(config, true).Parks(0));
  EXPECT_FALSE(LocalLayer(config, false).Parks(0));
  config.instances[1].haproxy_server.clear();
  EXPECT_FALSE(LocalLayer(config, true).Parks(0));
}

TEST_F(CanaryPool, GivesASavingOnlyAfterEnoughTraffic) {
  EXPECT_THAT(DescribeCanary(config, Serve(50, 10, 10), true), HasSubstr("Too little traffic"));
  const CanaryComparison& result = Serve(100, 10, 10);
  EXPECT_NEAR(result.canary.JoulesPerToken(), 0.12, 1e-9);
  EXPECT_NEAR(result.others.JoulesPerToken(), 0.16, 1e-9);
  EXPECT_NEAR(result.canary.LateShare(), 0.02, 1e-9);
  EXPECT_THAT(DescribeCanary(config, result, true), HasSubstr("saved 25.0% to 25.0%"));
  EXPECT_THAT(DescribeCanary(config, result, false), HasSubstr("Nothing was applied"));
}

TEST_F(CanaryPool, ALittleLessTrafficWidensTheSaving) {
  EXPECT_THAT(DescribeCanary(config, Serve(200, 9.375, 10), true), HasSubstr("saved 20.0% to 25.0%"));
}

TEST_F(CanaryPool, UnequalTrafficGivesNoSaving) {
  EXPECT_THAT(Serve(200, 7, 10).Obstacle(), HasSubstr("30% fewer requests"));
}

TEST_F(CanaryPool, SilenceARestartAndUnknownPowerDoNotSkewTheFigures) {
  Serve(101, 10, 10);
  Serve(500, 50, 50, false);
  readings[0].engine.reset();
  Serve(10, 10, 10);
  readings[1].gpus[2].power_w.reset();
  const CanaryComparison& result = Serve(500, 10, 10);
  EXPECT_NEAR(result.others.JoulesPerToken(), 0.16, 1e-9);
  EXPECT_NEAR(result.canary.WattsPerGpu(), 300, 1e-9);
  EXPECT_LT(result.canary.gpu_s, 4 * 125);
}

TEST(LatencySums, AddEnginesButNotTheOldNameToTheNew) {
  const LatencySums sums = ParseLatencySums(R"(vllm:time_to_first_token_seconds_sum{engine="0"} 3
vllm:time_to_first_token_seconds_sum{engine="1"} 4
vllm:inter_token_latency_seconds_count 50
vllm:time_per_output_token_seconds_count 50
)");
  EXPECT_EQ(sums.first_token_s, 7);
  EXPECT_EQ(sums.gaps, 50);
}

class LearntFile : public testing::Test {
 protected:
  LearntFile() { config.actuators.state_dir = dir.Path(); }

  test::ScratchDir dir;
  ControlConfig config = ExampleWithCanary();
  const PoolLessons lessons{{{"pace", {0.1, 1.0 / 3, -HUGE_VAL}}, {"none", {}}}, {{"demand", {7e300}}}};
};

TEST_F(LearntFile, ComesBackExactlyButOldDemandIsDropped) {
  EXPECT_THAT(LoadLessons(config, 0).notes, testing::IsEmpty());
  SaveLessons(config, {lessons}, FromSeconds(1e9));
  EXPECT_EQ(LoadLessons(config, FromSeconds(1e9 + 60)).pools.at(0).replicas, lessons.replicas);
  const PoolLessons later = LoadLessons(config, FromSeconds(1e9 + 7200)).pools.at(0);
  EXPECT_EQ(later.local, lessons.local);
  EXPECT_TRUE(later.replicas.empty());
}

TEST_F(LearntFile, IsNotResumedForAnotherProfileOrTarget) {
  SaveLessons(config, {lessons}, 0);
  ControlConfig recalibrated = config;
  recalibrated.pools[0].profile.token_ms *= 1.1;
  config.pools[0].targets.ttft_p99_s = 1;
  for (const ControlConfig& other : {recalibrated, config}) {
    const ResumedLessons resumed = LoadLessons(other, 0);
    EXPECT_TRUE(resumed.pools.at(0).local.empty());
    EXPECT_THAT(resumed.notes, ElementsAre(HasSubstr("have changed")));
  }
}

TEST_F(LearntFile, ADamagedOrNewerOneIsSetAside) {
  for (const char* text : {"", "gputriage control learnt 2\nend\n", "gputriage control learnt 1\npool\tllama\tx\t0\n",
                           "gputriage control learnt 1\npool\tllama\tx\t0\nlocal\tpace\t1x\nend\n"}) {
    dir.Write("learnt", text);
    EXPECT_THAT(LoadLessons(config, 0).notes, ElementsAre(HasSubstr("starts afresh")));
    EXPECT_EQ(test::ReadFile(dir.Path("learnt.unread")), text);
  }
}

}  // namespace
}  // namespace gputriage::live
