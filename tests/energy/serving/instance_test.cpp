#include <gtest/gtest.h>

#include "energy/serving/arrivals.h"
#include "energy/serving/pool_trial.h"

namespace gputriage::serving {
namespace {

void Finish(Instance& instance) {
  while (!instance.Idle()) instance.AdvanceTo(instance.FreeAtS() + 1);
}

// One prompt to an iteration and one output token make an M/D/1 queue, whose mean wait is S x rho / (2 (1 - rho)).
TEST(Instance, AgreesWithPollaczekAndKhinchine) {
  const Profile profile;
  const double service_s = profile.Iteration(4, 1200, {2048 * (1 + 1024 / profile.attention_tokens)}).time_s;
  for (const double load : {0.3, 0.7}) {
    const TrialResult result = RunTrial(
        profile,
        {.gpus = 4, .clock_mhz = 1200, .requests_per_s = load / service_s, .prompt_tokens = 2048, .requests = 400000});
    const double expected_s = service_s * (1 + load / (2 * (1 - load)));
    EXPECT_NEAR(result.log.ttft_sum_s / 400000, expected_s, 0.015 * expected_s) << load;
  }
}

TEST(Instance, DecodingInOneGoCostsWhatItsIterationsDo) {
  const Profile profile;
  ServiceLog log({});
  Instance instance(profile, 4, log);
  instance.SetClockMhz(1200);
  instance.Enqueue({0, 3000, 500});
  Finish(instance);
  double expected_s = profile.Iteration(4, 1200, {2048 * (1 + 1024 / profile.attention_tokens)}).time_s +
                      profile.Iteration(4, 1200, {952 * (1 + (2048 + 476) / profile.attention_tokens)}).time_s;
  EXPECT_NEAR(log.ttft_sum_s, expected_s, 1e-12);
  for (int token = 1; token < 500; ++token) expected_s += profile.Iteration(4, 1200, {1, 3000.0 + token, 1}).time_s;
  EXPECT_NEAR(instance.Counters().busy_s, expected_s, 1e-9);
  EXPECT_EQ(instance.Metrics(instance.FreeAtS()).output_tokens, 500);
}

TEST(Instance, DecodingFollowsTheClockAndThePowerLimit) {
  Profile profile;
  profile.power_limit_w = 300;
  ServiceLog log({});
  Instance instance(profile, 4, log);
  instance.Enqueue({0, 100, 500});
  instance.AdvanceTo(1e-9);
  for (const double clock_mhz : {900, 1000, 1830, 900}) {
    const Batch batch{1, instance.ContextTokens(), 1};
    ASSERT_EQ(profile.WithinPowerLimit(4, profile.Uncapped(4, clock_mhz, 1).Of(batch)), clock_mhz < 1830);
    const double before_s = instance.FreeAtS();
    instance.SetClockMhz(clock_mhz);
    instance.AdvanceTo(before_s + 1e-9);
    EXPECT_NEAR(instance.FreeAtS() - before_s, profile.Iteration(4, clock_mhz, batch).time_s, 1e-12) << clock_mhz;
  }
}

TEST(Instance, TheKvCacheQueuesWhatFitsLaterAndRejectsWhatNeverWill) {
  const Profile profile;
  ServiceLog log({});
  Instance instance(profile, 2, log);
  const auto capacity = static_cast<std::uint32_t>(profile.KvCapacityTokens(2));
  instance.Enqueue({0, capacity, 1});
  for (int i = 0; i < 3; ++i) instance.Enqueue({0, 100, capacity * 2 / 5});
  instance.AdvanceTo(5);
  EXPECT_EQ(log.rejected, 1);
  EXPECT_EQ(instance.Running(), 2);
  Finish(instance);
  EXPECT_EQ(log.completed, 3);
}

TEST(LatencyHistogram, AQuantileIsOnTheRightSideOfItsTarget) {
  LatencyHistogram histogram(1.0001);
  histogram.Add(1.0002, 2);
  histogram.Add(1, 98);
  EXPECT_GT(histogram.Quantile(0.99), 1.0001);
  EXPECT_LE(histogram.Quantile(0.98), 1.0001);
  EXPECT_NEAR(histogram.Quantile(0.5), 1, 0.004);
}

TEST(Arrivals, CopiesAreShiftedBySecondsAndRatesAreMet) {
  const Workload trace{.requests = {{0, 1, 1}, {1.5, 1, 1}}, .scale = 2};
  std::vector<double> times_s;
  for (Arrivals arrivals(trace, 1); !arrivals.Done(); arrivals.Advance()) times_s.push_back(arrivals.Peek().arrival_s);
  EXPECT_EQ(times_s, (std::vector<double>{0, 1, 1.5, 2.5}));

  const Workload ramp{.requests = {{0, 1, 1}}, .rates = {{0, 0}, {1000, 20}}, .scale = 2};
  int count = 0;
  for (Arrivals arrivals(ramp, 1); !arrivals.Done(); arrivals.Advance()) ++count;
  EXPECT_NEAR(count, 20000, 4 * 141);
}

}  // namespace
}  // namespace gputriage::serving
