#include "energy/control/clock_control.h"

#include <gtest/gtest.h>

#include "energy/control/engine_tracker.h"

namespace gputriage::control {
namespace {

// Four instances, of which the first serves `per_step` short requests in each fifth of a second.
class FourInstances {
 public:
  std::vector<InstanceCommand> Run(int seconds, double per_step, double late_share) {
    std::vector<InstanceCommand> commands;
    for (int step = 0; step < 5 * seconds; ++step) {
      seen_[0].running = 2;
      seen_[0].total.Add({.offered_prompt_tokens = 100,
                          .first_tokens = 1,
                          .prompt_tokens = 100,
                          .output_tokens = 20,
                          .finished = 1,
                          .late_first_tokens = late_share,
                          .requests_with_gaps = 1},
                         per_step);
      clocks.Step(0.2, seen_, commands);
    }
    return commands;
  }

  serving::Profile profile;
  ClockControl clocks{profile, {.slowdown_c = 85, .parks = true}};

 private:
  std::vector<InstanceObservation> seen_ = {
      {.id = 0, .gpus = 4}, {.id = 1, .gpus = 4}, {.id = 2, .gpus = 4}, {.id = 3, .gpus = 4}};
};

TEST(ClockControl, ParksSpareInstancesAndFallsBackToStaticWhileATargetIsMissed) {
  FourInstances fleet;
  const InstanceCommand spare = fleet.Run(600, 1, 0).back();
  EXPECT_EQ(spare.clock_mhz, fleet.profile.lowest_mhz);
  EXPECT_LT(spare.weight_share, 0.05);
  for (const InstanceCommand& command : fleet.Run(20, 1, 0.3)) {
    EXPECT_EQ(command.clock_mhz, fleet.profile.highest_mhz);
    EXPECT_EQ(command.weight_share, 1);
  }
  EXPECT_TRUE(fleet.clocks.HasFallenBack());
  fleet.Run(120, 1, 0);
  EXPECT_FALSE(fleet.clocks.HasFallenBack());
}

TEST(LateBudget, IsCautiousUntilItHasSeenTrafficAndAsTheAllowanceRunsOut) {
  LateBudget budget;
  EXPECT_EQ(budget.Caution(), 1);
  budget.Add(100'000, 0, 1);
  EXPECT_EQ(budget.Caution(), 0);
  EXPECT_EQ(budget.Boldness(), 1);
  budget.Add(0, 950, 1);
  EXPECT_EQ(budget.Caution(), 1);
  EXPECT_EQ(budget.Boldness(), 0);
  LateBudget restarted;
  restarted.Resume(budget.Save());
  restarted.Add(1000, 0, 1);
  EXPECT_EQ(restarted.Caution(), 1) << "a restart forgives nothing";
}

TEST(EngineTracker, SeesDemandThatIsOnlyQueued) {
  EngineTracker tracker;
  tracker.Add({.prompt_tokens = 50'000, .first_tokens = {100, 0}}, 0);
  tracker.Add({.waiting = 30, .running = 10, .prompt_tokens = 50'000, .first_tokens = {100, 0}}, 1);
  EXPECT_EQ(tracker.Load().total.offered_prompt_tokens, 40 * 500);
  EXPECT_EQ(tracker.Load().total.prompt_tokens, 0);
}

}  // namespace
}  // namespace gputriage::control
