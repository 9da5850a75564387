#include <gmock/gmock.h>

#include "diagnose/site/answer.h"

namespace gputriage::test::site {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

double Cost(const nlohmann::json& finding) { return finding.at("gpu_hours_lost"); }

// Four short events on the last day, in a log with a reading each minute.
void ExpectShortEventsFound(int days) {
  const int day_s = (days - 1) * kDayS;
  const Node node{.gpus = 3};
  Site site{.nodes = {node}, .until_s = days * kDayS, .step_s = kMinuteS};
  const int short_job_s = day_s + 20 * kHourS + 7 * kMinuteS;
  site.jobs = {{1, node, 0, day_s + 19 * kHourS}, {2, node, short_job_s, short_job_s + 3 * kMinuteS}};
  site.plant = [&](Slot& slot) {
    const int minute = (slot.time_s - day_s) / kMinuteS;
    if (slot.time_s < slot.index * kHourS / 2) slot.Idle();  // the GPUs do not move in step
    if (slot.index == 0 && minute >= 187 && minute < 217) slot.LoseClock(0.4);
    if (slot.index == 1 && minute >= 431 && minute < 461) slot.Vanish();
    if (slot.index == 2 && minute >= 700 && minute < 760) {
      if (minute >= 720 && minute < 740) slot.Idle();
      slot.stuck_power_w = 598.31;
    }
    if (minute >= 19 * 60 && !slot.During(short_job_s, short_job_s + 3 * kMinuteS)) slot.Free();
  };
  const Answer answer(site);
  SCOPED_TRACE(answer.Listing());
  EXPECT_EQ(answer.Alarms().size(), 3);

  const nlohmann::json deficit = answer.Only("clock_deficit");
  EXPECT_EQ(deficit.at("gpu"), 0);
  EXPECT_EQ(deficit.at("first_seen"), IsoTime(day_s + 187 * kMinuteS));
  EXPECT_NEAR(Cost(deficit), 0.5 * 0.4, 0.002);
  const nlohmann::json absence = answer.Only("missing_gpu");
  EXPECT_EQ(absence.at("gpu"), 1);
  EXPECT_EQ(absence.at("state"), "resolved");
  EXPECT_NEAR(Cost(absence), 0.5, 0.002);
  const nlohmann::json frozen = answer.Only("frozen_sensor");
  EXPECT_EQ(frozen.at("gpu"), 2);
  EXPECT_EQ(frozen.at("first_seen"), IsoTime(day_s + 700 * kMinuteS));

  const nlohmann::json job = answer.JobRun(2);
  EXPECT_NEAR(job.at("gpu_energy_kwh").get<double>(), 3 * 0.6 * 3 / 60, 0.001);
  EXPECT_EQ(job.at("idle_gpu_hours"), 0);
}

TEST(ShortEvents, AreFoundInADay) { ExpectShortEventsFound(1); }
TEST(ShortEvents, AreFoundInNinetyDays) { ExpectShortEventsFound(90); }

// GPUs 2 and 3 idle for 10 min in each 30, and GPU 1 has three quarters of its clock for 2 h in each 8.
Site BurstyMonth() {
  Site site{.until_s = 30 * kDayS};
  site.jobs = {{7, Node{}, 0, site.until_s}};
  site.plant = [](Slot& slot) {
    if (slot.node != 1) return;
    if (slot.index >= 2 && slot.time_s / 600 % 3 == slot.index - 2) slot.Idle();
    if (slot.index == 1 && slot.time_s / kHourS % 8 < 2) slot.LoseClock(0.25);
  };
  return site;
}

void ExpectTheMonthCounted(const Answer& answer) {
  EXPECT_NEAR(answer.Hours("idle"), 2 * 720 / 3.0, 0.01);
  EXPECT_NEAR(answer.JobRun(7).at("idle_gpu_hours").get<double>(), 2 * 720 / 3.0, 0.01);
  EXPECT_NEAR(Cost(answer.Only("clock_deficit")), 720 / 4.0 * 0.25, 0.01);
}

TEST(Month, CountsEveryBurst) { ExpectTheMonthCounted(Answer(BurstyMonth())); }

TEST(Month, CountsEveryBurstAmongFortyHosts) {
  Site site = BurstyMonth();
  for (int number = 2; number <= 40; ++number) site.nodes.push_back({.number = number, .gpus = 1});
  ExpectTheMonthCounted(Answer(site));
}

// A job on four GPUs from 00:00 that an Xid 48 kills at 07:40.
Site KilledJob(const std::function<void(Slot&)>& meanwhile) {
  constexpr int kFaultS = 7 * kHourS + 40 * kMinuteS;
  Site site{.until_s = 8 * kHourS, .step_s = kMinuteS};
  site.jobs = {{7, Node{}, 0, kFaultS, "FAILED"}};
  site.LogXid(kFaultS - 2, Node{}, 1, Node{}.Card(1), 48);
  site.plant = [meanwhile](Slot& slot) { slot.time_s < kFaultS ? meanwhile(slot) : slot.Free(); };
  return site;
}

TEST(LostWork, RunsFromTheLastOfTheRegularPauses) {
  const Answer answer(KilledJob([](Slot& slot) {
    if (slot.time_s % kHourS >= 58 * kMinuteS) slot.Idle();
  }));
  EXPECT_NEAR(answer.Hours("lost"), 4 * 40 / 60.0, 0.01);
  EXPECT_NEAR(Cost(answer.Only("gpu_fault")), 4 * 40 / 60.0, 0.01);
  EXPECT_EQ(answer.Only("gpu_fault").at("basis"), "extrapolated");  // that a pause is a checkpoint is assumed
}

TEST(LostWork, IsAnUpperBoundUntilTheIntervalIsGiven) {
  const Site site = KilledJob([](Slot&) {});
  const nlohmann::json bounded = Answer(site).Only("gpu_fault");
  EXPECT_NEAR(Cost(bounded), 4 * (7 + 40 / 60.0), 0.01);
  EXPECT_EQ(bounded.at("basis"), "upper_bound");
  EXPECT_THAT(bounded.dump(), HasSubstr("--checkpoint-interval"));

  const nlohmann::json told = Answer(site, {"--checkpoint-interval", "1h"}).Only("gpu_fault");
  EXPECT_NEAR(Cost(told), 4 * 0.5, 0.01);
  EXPECT_EQ(told.at("basis"), "extrapolated");
}

TEST(LostWork, IsNotAlsoChargedToHeat) {
  const Answer answer(KilledJob([](Slot& slot) {
    if (slot.index == 1) slot.Overheat(0.5);
  }));
  EXPECT_NEAR(answer["loss"].at("gpu_hours").get<double>(), 4 * (7 + 40 / 60.0), 0.01);
  EXPECT_NEAR(answer.Hours("slowed"), 0, 0.01);
}

TEST(LostWork, IsNotAProgramsOwnCrash) {
  Site site = KilledJob([](Slot&) {});
  site.kernel_lines.clear();
  EXPECT_EQ(Answer(site).Hours("lost"), 0);
}

TEST(LostWork, BeforeTheTelemetryIsStatedApart) {
  Site site{.since_s = 30 * kDayS, .until_s = 30 * kDayS + 4 * kHourS};
  site.jobs = {{7, Node{}, kDayS, kDayS + 10 * kHourS, "FAILED"}, {8, Node{}, site.since_s, site.until_s}};
  site.LogXid(kDayS + 10 * kHourS - 2, Node{}, 1, Node{}.Card(1), 48);
  site.LogBoot(kDayS + 11 * kHourS, Node{});
  const Answer answer(site);
  EXPECT_NEAR(answer.Hours("total"), 4 * 4, 0.01);
  EXPECT_EQ(answer.Hours("lost"), 0);
  EXPECT_NEAR(answer["loss"].at("outside_period").at("gpu_hours").get<double>(), 4 * 10, 0.01);
  EXPECT_NE(answer.Only("gpu_fault").at("basis"), "measured");
}

TEST(SlowGpu, CostsTheOthersOnlyIfTheyPauseTogether) {
  for (const bool together : {true, false}) {
    Site site{.until_s = 10 * kHourS, .step_s = kMinuteS};
    site.jobs = {{7, Node{}, 0, site.until_s}};
    site.plant = [&](Slot& slot) {
      const int minute = slot.time_s / kMinuteS % 60;
      if (minute / 3 == (together ? 19 : 5 * slot.index)) return slot.Idle();
      if (slot.index == 2) slot.LoseClock(0.25);
    };
    const Answer answer(site);
    const double right_gpu_hours = (together ? 4 : 1) * 9.5 * 0.25;
    EXPECT_NEAR(answer.Hours("slowed"), right_gpu_hours, 0.01) << together;
    EXPECT_NEAR(Cost(answer.Only("clock_deficit")), right_gpu_hours, 0.01) << together;
  }
}

TEST(OneJob, BearsOnlyItsOwnPartOfACost) {
  Site site{.until_s = 12 * kHourS};
  site.jobs = {{7, Node{}, 0, 9 * kHourS}, {8, Node{}, 9 * kHourS, 12 * kHourS}};
  site.plant = [](Slot& slot) {
    if (slot.index == 0) return slot.Overheat(0.25);
    if (slot.time_s / 600 % 6 == slot.index - 1) slot.Idle();
  };
  EXPECT_NEAR(Cost(Answer(site).Only("thermal_throttle")), 12 * 0.25, 0.01);
  const Answer answer(site, {"--job", "8"});
  EXPECT_NEAR(Cost(answer.Only("thermal_throttle")), 3 * 0.25, 0.01);
  EXPECT_NEAR(answer["loss"].at("gpu_hours").get<double>(), 3 * 0.25, 0.01);
}

// Five nodes for 20 h, of which gpu01 is capped in the given hours.
Answer CappedBetween(int since_h, int until_h) {
  Site site{.nodes = {}, .until_s = 20 * kHourS};
  for (int number = 1; number <= 5; ++number) site.nodes.push_back({.number = number, .gpus = 4});
  site.plant = [=](Slot& slot) {
    if (slot.node == 1 && slot.During(since_h * kHourS, until_h * kHourS)) slot.Cap(0.25);
  };
  return Answer(site);
}

TEST(PowerLimit, ThatWasLiftedIsOverAndKeepsItsCost) {
  const Answer answer = CappedBetween(0, 7);
  const nlohmann::json cap = answer.Only("clock_deficit");
  EXPECT_EQ(cap.at("cause"), "power_cap");
  EXPECT_EQ(cap.at("state"), "resolved");
  EXPECT_EQ(cap.at("first_seen"), IsoTime(0));
  EXPECT_EQ(cap.at("last_seen"), IsoTime(7 * kHourS));
  EXPECT_THAT(cap.dump(), HasSubstr("400 W"));
  EXPECT_NEAR(answer["loss"].at("gpu_hours").get<double>(), 4 * 7 * 0.25, 0.01);
  EXPECT_THAT(answer["do_first"], IsEmpty());
}

TEST(PowerLimit, ThatWasJustLoweredIsAWarning) {
  const nlohmann::json cap = CappedBetween(19, 99).Only("clock_deficit");
  EXPECT_EQ(cap.at("cause"), "power_cap");
  EXPECT_EQ(cap.at("severity"), "warning");
  EXPECT_EQ(cap.at("state"), "active");
  EXPECT_EQ(cap.at("first_seen"), IsoTime(19 * kHourS));
  EXPECT_THAT(cap.dump(), HasSubstr("400 W"));
  EXPECT_NEAR(Cost(cap), 4 * 0.25, 0.01);
}

TEST(PowerLimit, ThatNeverChangedIsAHint) {
  EXPECT_EQ(CappedBetween(0, 99).Only("clock_deficit").at("severity"), "info");
}

Site Exported(const std::function<void(Slot&)>& plant) {
  return {.nodes = {{.collector = Collector::kExporter}}, .until_s = 20 * kHourS, .plant = plant};
}

TEST(DeadGpu, IsDownAndDrawsNothingWhileItsReadingsAreStale) {
  const Answer answer(Exported([](Slot& slot) {
    if (slot.index == 2 && slot.time_s >= 11 * kHourS) slot.Freeze();
  }));
  ASSERT_EQ(answer.Alarms().size(), 1) << answer.Listing();
  const nlohmann::json fault = answer.Only("gpu_fault");
  EXPECT_EQ(fault.at("gpu"), 2);
  EXPECT_EQ(fault.at("severity"), "critical");
  EXPECT_EQ(fault.at("state"), "active");
  EXPECT_NEAR(Cost(fault), 9, 0.01);
  EXPECT_NEAR(answer.Hours("down"), 9, 0.01);
  EXPECT_EQ(answer.Kwh("down"), 0);
  EXPECT_NEAR(answer.Kwh("total"), (80 - 9) * 0.6, 0.05);
  EXPECT_NEAR(answer["summary"].at("gpu_energy_kwh").get<double>(), (80 - 9) * 0.6, 0.15);
}

TEST(DeadGpu, NeedsNeitherAnXidNorALivingNeighbour) {
  const Answer answer(Exported([](Slot& slot) {
    if (slot.time_s >= 11 * kHourS) slot.Freeze();
    slot.xid = 0;
  }));
  EXPECT_NEAR(answer.Hours("down"), 4 * 9, 0.01);
  EXPECT_NEAR(answer["loss"].at("gpu_hours").get<double>(), 4 * 9, 0.01);
  EXPECT_NEAR(answer.Kwh("total"), 4 * 11 * 0.6, 0.05);
}

TEST(DeadGpu, IsNotOneThatWorksWhileItsXidGaugeStaysSet) {
  const Answer answer(Exported([](Slot& slot) {
    if (slot.index != 2 || slot.time_s < 5 * kHourS) return;
    if (slot.time_s < 7 * kHourS) slot.Freeze();
    slot.xid = 79;
  }));
  EXPECT_NEAR(answer.Hours("down"), 2, 0.01);
  EXPECT_EQ(answer.Only("gpu_fault").at("state"), "resolved");
}

TEST(DeadGpu, IsUnobservedOnceItsWholeHostIsSilent) {
  Site site = Exported([](Slot& slot) {
    if (slot.Is(1, 2) && slot.time_s >= 11 * kHourS) slot.Freeze();
    if (slot.node == 1 && slot.time_s >= 14 * kHourS) slot.GoUnlogged();
  });
  site.nodes.push_back({.number = 2});
  const Answer answer(site);
  EXPECT_NEAR(answer.Hours("down"), 3, 0.17);  // the host's last round may stand for nothing
  EXPECT_NEAR(answer.Hours("unobserved"), 4 * 6, 4 * 0.17);
  EXPECT_EQ(answer.Only("gpu_fault").at("state"), "active");
}

TEST(NodesOfManySizes, LackNoGpu) {
  Site site{.nodes = {}, .until_s = kHourS};
  for (const int gpus : {8, 1, 3, 3, 2, 2, 4})
    site.nodes.push_back({.number = static_cast<int>(site.nodes.size()) + 1, .gpus = gpus});
  const Answer answer(site);
  EXPECT_THAT(answer.Alarms(), IsEmpty());
  EXPECT_NEAR(answer.Hours("total"), 23, 0.01);
}

TEST(XidGauge, ChangingIsAnEvent) {
  const Answer answer(Exported([](Slot& slot) {
    if (slot.index == 3 && slot.time_s >= 19 * kHourS) slot.xid = 48;
  }));
  const nlohmann::json fault = answer.Only("gpu_fault");
  EXPECT_EQ(fault.at("gpu"), 3);
  EXPECT_EQ(fault.at("first_seen"), IsoTime(19 * kHourS));
  EXPECT_THAT(fault.at("message").get<std::string>(), HasSubstr("Xid 48"));
  EXPECT_EQ(answer.Hours("down"), 0);
}

TEST(Evidence, OfTheMinutesBeforeAFaultComesFromThoseMinutes) {
  constexpr int kFaultS = 17 * kDayS + 1000 * kMinuteS;
  Site site{.nodes = {{.gpus = 1}}, .until_s = 30 * kDayS, .step_s = kMinuteS};
  site.LogXid(kFaultS, site.nodes[0], 0, site.nodes[0].Card(0), 48);
  site.plant = [](Slot& slot) {
    // At work it reads 57 to 59 °C.
    if (slot.During(kFaultS - 4 * kMinuteS, kFaultS - 2 * kMinuteS)) slot.extra_heat_c = 17;
    if (slot.During(kFaultS - 16 * kMinuteS, kFaultS - 14 * kMinuteS)) slot.extra_heat_c = 23;
    if (slot.During(kFaultS + 2 * kMinuteS, kFaultS + 4 * kMinuteS)) slot.extra_heat_c = 23;
  };
  EXPECT_THAT(Answer(site).Only("gpu_fault").at("evidence").dump(),
              testing::ContainsRegex("10 min before[^.;]* 7[456] °C"));
}

TEST(StrayDate, InTelemetryIsSetAsideAndChangesNothingElse) {
  Site site{.nodes = {{.number = 1}, {.number = 2}}};
  site.plant = [](Slot& slot) {
    if (slot.Is(2, 1) && slot.time_s >= 20 * kHourS) slot.Overheat(0.3);
  };
  const ScratchDir dir;
  WriteSite(site, dir);
  const Answer plain(dir);
  ASSERT_EQ(plain.Only("thermal_throttle", "gpu02").at("state"), "active");
  for (const std::string date : {"2099-01-01", "1970-01-02"}) {
    SCOPED_TRACE(date);
    Books unused;
    Table table = Observe(site, site.nodes[0], unused);
    const std::string stray = date + table.rows[300].substr(date.size());
    table.rows.insert(table.rows.begin() + 300, stray);
    dir.Write("gpu01.csv", table.Text());
    const Answer answer(dir);
    for (const char* key : {"findings", "ledger", "loss"}) ExpectAlike(answer[key], plain[key], key);
    for (const char* key : {"total_gpu_power_w", "gpu_energy_kwh", "duration_s"}) {
      ExpectAlike(answer["summary"].at(key), plain["summary"].at(key), key);
    }
    EXPECT_GT(answer["warnings"].size() + answer["assumptions"].size(),
              plain["warnings"].size() + plain["assumptions"].size());
  }
}

}  // namespace
}  // namespace gputriage::test::site
