#include <gmock/gmock.h>

#include "diagnose/site/answer.h"
#include "support/program.h"

namespace gputriage::test::site {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// Job 7 of ada holds four GPUs for ten hours.
Site TenHourJob(const std::function<void(Slot&)>& plant, const std::string& state = "RUNNING") {
  Site site{.until_s = 10 * kHourS, .step_s = kMinuteS, .plant = plant};
  site.jobs = {{7, Node{}, 0, site.until_s, state}};
  return site;
}

void Spin(Slot& slot) {
  slot.util_pct = 100;
  slot.power_w = 120;
}

double Wasted(const nlohmann::json& finding) { return finding.at("gpu_hours_lost"); }

std::vector<std::string> WasteKinds(const Answer& answer) {
  std::vector<std::string> kinds;
  for (const nlohmann::json& finding : answer.Alarms()) {
    if (finding.at("cause") == "workload" || finding.at("kind") == "forgotten_drain")
      kinds.push_back(finding.at("kind"));
  }
  return kinds;
}

TEST(HungJob, IsChargedToItsOwnerWithTheCommandToCancelIt) {
  const Answer answer(TenHourJob([](Slot& slot) {
    if (slot.time_s >= 4 * kHourS) Spin(slot);
  }));
  const nlohmann::json hang = answer.Only("hung_job");
  EXPECT_NEAR(Wasted(hang), 4 * 6, 0.01);
  EXPECT_NEAR(answer.Hours("hung"), 4 * 6, 0.01);
  EXPECT_EQ(hang.at("owner"), "ada");
  EXPECT_EQ(hang.at("severity"), "warning");  // the shipped health check and alerts act on critical findings
  EXPECT_THAT(hang.dump(), HasSubstr("scancel 7"));
  EXPECT_THAT(answer["do_first"].dump(), Not(HasSubstr("DRAIN")));
}

TEST(HungJob, CountsTheRankThatShowsNoLoad) {
  const Answer answer(TenHourJob([](Slot& slot) {
    if (slot.time_s >= 4 * kHourS) slot.index == 2 ? slot.Idle() : Spin(slot);
  }));
  EXPECT_NEAR(answer.Hours("hung"), 4 * 6, 0.01);
}

TEST(HungJob, ThatHasEndedIsNotToBeCancelled) {
  const auto plant = [](Slot& slot) {
    if (slot.time_s >= 4 * kHourS) Spin(slot);
  };
  const nlohmann::json hang = Answer(TenHourJob(plant, "TIMEOUT")).Only("hung_job");
  EXPECT_EQ(hang.at("state"), "resolved");
  EXPECT_THAT(hang.dump(), Not(HasSubstr("scancel")));
}

void SpinAfterStartUp(Slot& slot) { slot.time_s < 10 * kMinuteS ? slot.Idle() : Spin(slot); }

TEST(HungJob, IsFoundBeforeItHasDoneAnyWork) {
  for (const Collector collector : {Collector::kTable, Collector::kExporter}) {  // the exporter logs no power limit
    for (const std::string state : {"RUNNING", "TIMEOUT", ""}) {
      Site site = TenHourJob(SpinAfterStartUp, state);
      site.nodes[0].collector = collector;
      if (state.empty()) site.jobs.clear();
      const Answer answer(site);
      EXPECT_NEAR(Wasted(answer.Only("hung_job")), 4 * (10 - 1.0 / 6), 0.01) << state;
      EXPECT_EQ(answer.Hours("working"), 0) << state;
    }
  }
}

TEST(HungJob, BeforeAnyWorkHasNoUnusedGpus) {
  const Answer answer(TenHourJob([](Slot& slot) { slot.index == 2 ? slot.Idle() : Spin(slot); }));
  EXPECT_THAT(WasteKinds(answer), testing::ElementsAre("hung_job"));
  EXPECT_NEAR(answer.Hours("hung"), 4 * 10, 0.01);
}

TEST(HungJob, IsFoundWhenItsWorkLiesBeforeSince) {
  const auto plant = [](Slot& slot) {
    if (slot.time_s >= 4 * kHourS) Spin(slot);
  };
  EXPECT_NEAR(Answer(TenHourJob(plant), {"--since", IsoTime(6 * kHourS)}).Hours("hung"), 4 * 4, 0.01);
}

TEST(HungJob, IsNotOneThatCompletedOnLittlePower) {
  const Answer answer(TenHourJob(Spin, "COMPLETED"));
  EXPECT_THAT(answer["findings"], IsEmpty());
  EXPECT_NEAR(answer.Hours("working"), 4 * 10, 0.01);
}

TEST(HungJob, CannotBeToldFromLightWorkOnALoneGpu) {
  Site site = TenHourJob(Spin);
  site.nodes[0].gpus = site.jobs[0].node.gpus = 1;
  const Answer answer(site);
  const nlohmann::json doubt = answer.Only("hung_job");
  EXPECT_EQ(doubt.at("severity"), "info");
  EXPECT_TRUE(doubt.at("gpu_hours_lost").is_null());
  EXPECT_THAT(doubt.dump(), Not(HasSubstr("scancel")));
  EXPECT_NEAR(answer.Hours("unobserved"), 10, 0.01);
}

TEST(IdleJob, CountsFromTheEndOfItsWork) {
  const Answer answer(TenHourJob([](Slot& slot) {
    if (slot.time_s >= 3 * kHourS) slot.Idle();
  }));
  EXPECT_NEAR(Wasted(answer.Only("idle_job")), 4 * 7, 0.01);
}

TEST(UnusedGpus, SayHowManyToAskFor) {
  const Answer answer(TenHourJob([](Slot& slot) {
    if (slot.index > 0) slot.Free();
  }));
  const nlohmann::json unused = answer.Only("unused_gpus");
  EXPECT_NEAR(Wasted(unused), 3 * 10, 0.01);
  EXPECT_THAT(unused.dump(), HasSubstr("It needs 1 GPU."));
}

TEST(StarvedJob, IsLowAndRaggedThroughout) {
  const Answer answer(TenHourJob([](Slot& slot) {
    slot.util_pct = (slot.time_s / kMinuteS + slot.index) % 3 == 0 ? 60 : 9;
    slot.power_w = 110 + 4 * slot.util_pct;
  }));
  EXPECT_THAT(answer.Only("starved_job").at("message").get<std::string>(), HasSubstr("26%"));
}

TEST(SmallCases, OfOneUserAreOneFinding) {
  Site site{.until_s = 12 * kHourS, .step_s = kMinuteS};
  for (int i = 0; i < 12; ++i) site.jobs.push_back({100 + i, Node{}, i * kHourS, (i + 1) * kHourS});
  site.plant = [](Slot& slot) {
    if (slot.index > 0) slot.Free();
  };
  const std::vector<nlohmann::json> alarms = Answer(site).Alarms();
  ASSERT_EQ(alarms.size(), 1);
  EXPECT_EQ(alarms[0].at("kind"), "unused_gpus");
  EXPECT_NEAR(Wasted(alarms[0]), 3 * 12, 0.01);
}

struct LookAlike {
  const char* name;
  void (*plant)(Slot&);
};

class HealthyLookAlike : public testing::TestWithParam<LookAlike> {};

TEST_P(HealthyLookAlike, IsNoWaste) {
  for (const char* state : {"RUNNING", "COMPLETED"}) {
    const Answer answer(TenHourJob(GetParam().plant, state));
    EXPECT_THAT(WasteKinds(answer), IsEmpty()) << answer.Listing();
    EXPECT_EQ(answer.Hours("hung"), 0);
  }
}

constexpr std::array kLookAlikes = {
    LookAlike{"StartUp",
              [](Slot& slot) {
                if (slot.time_s < 45 * kMinuteS) slot.Idle();
              }},
    LookAlike{"Compilation",  // one rank compiles while the others wait at a barrier
              [](Slot& slot) {
                if (slot.time_s < 50 * kMinuteS) slot.index == 0 ? slot.Idle() : Spin(slot);
              }},
    LookAlike{"Checkpoints",
              [](Slot& slot) {
                if (slot.time_s / kMinuteS % 150 >= 60 && slot.time_s / kMinuteS % 150 < 85)
                  slot.index == 0 ? slot.Idle() : Spin(slot);
              }},
    LookAlike{"EvaluationOnOneRank",
              [](Slot& slot) {
                if (slot.time_s >= 7 * kHourS && slot.index > 0) Spin(slot);
              }},
    LookAlike{"LightInference",
              [](Slot& slot) {
                slot.util_pct = (slot.time_s / kMinuteS + slot.index) % 4 == 0 ? 30 : 1;
                slot.power_w = 115 + 3 * slot.util_pct;
              }},
    LookAlike{"MemoryBoundKernels",
              [](Slot& slot) {
                slot.util_pct = 100;
                if (slot.time_s >= 2 * kHourS) slot.power_w = 260;
              }},
};

INSTANTIATE_TEST_SUITE_P(Waste, HealthyLookAlike, testing::ValuesIn(kLookAlikes),
                         [](const auto& named) { return named.param.name; });

// Three days of a free node that was drained after six hours.
Answer Drained(const std::string& state, const std::string& reason) {
  const ScratchDir dir;
  WriteSite({.until_s = 3 * kDayS, .plant = [](Slot& slot) { slot.Free(); }}, dir);
  dir.Write("events.txt", "NodeName|TimeStart|TimeEnd|State|Reason\ngpu01|2026-03-02T06:00:00|Unknown|" + state + "|" +
                              reason + "\n");
  return Answer(dir);
}

TEST(ForgottenDrain, LastsToTheEndOfThePeriod) {
  const nlohmann::json drain = Drained("DRAIN", "testing").Only("forgotten_drain");
  EXPECT_NEAR(Wasted(drain), 4 * 66, 0.01);
  EXPECT_THAT(drain.dump(), HasSubstr("RESUME"));
}

TEST(ForgottenDrain, IsNotOneThatAwaitsARepair) {
  const Answer answer = Drained("DRAIN", "RMA 1234, waiting for a baseboard");
  EXPECT_THAT(WasteKinds(answer), IsEmpty());
  EXPECT_NEAR(answer.Hours("down"), 4 * 66, 0.01);
}

}  // namespace
}  // namespace gputriage::test::site
