#include <gmock/gmock.h>

#include "diagnose/site/answer.h"
#include "support/program.h"

namespace gputriage::test::site {
namespace {

void ExpectOver(const Answer& answer, const nlohmann::json& finding) {
  EXPECT_EQ(finding.at("state"), "resolved");
  EXPECT_EQ(finding.at("severity"), "warning");
  EXPECT_THAT(finding.at("action").dump(), testing::Not(testing::HasSubstr("DRAIN")));
  EXPECT_THAT(answer["do_first"], testing::IsEmpty());
}

// GPU 1 falls off the bus at 03:00, and its host boots again just before 08:00.
Site FallenAndRebooted(int until_s) {
  Site site{.until_s = until_s};
  site.LogXid(3 * kHourS - 30, Node{}, 1, Node{}.Card(1), 79);
  if (until_s > 8 * kHourS) site.LogBoot(8 * kHourS - 30, Node{});
  site.plant = [](Slot& slot) {
    if (slot.index == 1 && slot.During(3 * kHourS, 8 * kHourS)) slot.Vanish();
  };
  return site;
}

TEST(Reboot, ResolvesAGpuThatCameBackAndWorked) {
  const ScratchDir dir;
  WriteSite(FallenAndRebooted(kDayS), dir);
  const Answer answer(dir);
  ExpectOver(answer, answer.Only("gpu_fault"));
  EXPECT_NEAR(answer.Only("gpu_fault").at("gpu_hours_lost").get<double>(), 5, 0.02);
  EXPECT_EQ(RunProgram({"diagnose", dir.Path(), "--fail-on", "warning"}).status, 0);
}

TEST(Reboot, DoesNotResolveAGpuThatStayedAway) {
  Site site = FallenAndRebooted(6 * kDayS);
  site.plant = [](Slot& slot) {
    if (slot.index == 1 && slot.time_s >= 3 * kHourS) slot.Vanish();
  };
  const nlohmann::json fault = Answer(site).Only("gpu_fault");
  EXPECT_EQ(fault.at("state"), "active");
  EXPECT_EQ(fault.at("severity"), "critical");
}

TEST(Reboot, DoesNotCoverALaterXidInDmesg) {
  Site site{.until_s = kDayS};
  site.LogXid(kHourS, Node{}, 2, Node{}.Card(2), 79);
  site.LogBoot(2 * kHourS, Node{});
  const ScratchDir dir;
  WriteRecords(site, dir);
  dir.Write("gpu01.dmesg",
            "[    0.000000] Linux version 6.8.0-45-generic\n"
            "[604800.123456] NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.\n");
  const nlohmann::json fault = Answer(dir).Only("gpu_fault");
  EXPECT_EQ(fault.at("state"), "active");
  EXPECT_EQ(fault.at("severity"), "critical");
}

// GPU 3 is throttled for the first day of six.
Answer HotAndThen(const std::function<void(Slot&)>& afterwards) {
  return Answer(Site{.until_s = 6 * kDayS, .plant = [&](Slot& slot) {
                       if (slot.time_s >= kDayS) return afterwards(slot);
                       if (slot.index == 3) slot.Overheat(0.3);
                     }});
}

TEST(Heat, IsOverAfterDaysAtFullLoadWithoutIt) {
  const Answer answer = HotAndThen([](Slot&) {});
  ASSERT_EQ(answer.Alarms().size(), 1) << answer.Listing();
  ExpectOver(answer, answer.Only("thermal_throttle"));
  EXPECT_NEAR(answer["loss"].at("gpu_hours").get<double>(), 24 * 0.3, 0.01);
}

TEST(Heat, IsNotOverBecauseTheLoadEndedOrGrewLight) {
  EXPECT_EQ(HotAndThen([](Slot& slot) { slot.Free(); }).Only("thermal_throttle").at("state"), "active");
  EXPECT_EQ(HotAndThen([](Slot& slot) { slot.power_w = 200; }).Only("thermal_throttle").at("state"), "active");
}

TEST(Heat, IsNotOverAfterAFewCoolHours) {
  const Answer answer = HotAndThen([](Slot& slot) {
    if (slot.time_s >= kDayS + 3 * kHourS) slot.Free();
  });
  EXPECT_EQ(answer.Only("thermal_throttle").at("state"), "active");
}

// The card in gpu01's slot 1 fails three times by 09:00. Both hosts boot just before 12:00.
Site FailingCard(int until_s) {
  Site site{.nodes = {{.number = 1, .gpus = 2}, {.number = 2, .gpus = 2}}, .until_s = until_s};
  for (const int hour : {2, 5, 9}) site.LogXid(hour * kHourS, site.nodes[0], 1, 101, 48);
  if (until_s < 12 * kHourS) return site;
  for (const Node& node : site.nodes) site.LogBoot(12 * kHourS - 30, node);
  return site;
}

// Then it changes places with gpu02's card 0, and fails three times more.
Site MovedCard() {
  Site site = FailingCard(kDayS);
  site.plant = [](Slot& slot) {
    if (slot.time_s >= 12 * kHourS && (slot.card == 101 || slot.card == 200)) slot.card = 301 - slot.card;
  };
  for (const int hour : {14, 17, 22}) site.LogXid(hour * kHourS, site.nodes[1], 0, 101, 48);
  return site;
}

TEST(Card, ThatWasReplacedIsOver) {
  Site site = FailingCard(kDayS);
  site.plant = [](Slot& slot) {
    if (slot.time_s >= 12 * kHourS && slot.card == 101) slot.card = 999;
  };
  const Answer answer(site);
  ASSERT_EQ(answer.Alarms().size(), 1) << answer.Listing();
  ExpectOver(answer, answer.Alarms()[0]);
  EXPECT_EQ(answer.Alarms()[0].at("gpu_serial"), CardSerial(101));
  EXPECT_EQ(answer["ledger"].at("gpu_count"), 4);
  EXPECT_EQ(answer["summary"].at("gpu_count"), 4);
}

TEST(Card, ThatKeepsFailingIsNotClearedByAReboot) {
  Site site = FailingCard(kDayS);
  for (const int hour : {1, 3, 7, 11}) site.LogXid(hour * kHourS + 1800, site.nodes[0], 1, 101, 48);
  const Answer answer(site, {"--fleet-gpus", "400"});
  EXPECT_EQ(answer.Only("repeat_offender").at("state"), "active");
}

TEST(Card, ThatMovedIsOneFindingAtItsNewPlace) {
  const Answer answer(MovedCard(), {"--fleet-gpus", "400"});
  ASSERT_EQ(answer.Alarms().size(), 1) << answer.Listing();
  const nlohmann::json card = answer.Only("repeat_offender", "gpu02");
  EXPECT_EQ(card.at("gpu"), 0);
  EXPECT_EQ(card.at("state"), "active");
  EXPECT_EQ(card.at("gpu_uuid"), CardUuid(101));
  EXPECT_EQ(card.at("gpu_serial"), CardSerial(101));
  EXPECT_THAT(card.at("message").get<std::string>(), testing::HasSubstr("6 incidents"));
  EXPECT_THAT(card.at("evidence").dump(), testing::HasSubstr("gpu01"));
  EXPECT_EQ(answer["ledger"].at("gpu_count"), 4);
  EXPECT_EQ(answer["summary"].at("gpu_count"), 4);
}

TEST(FindingId, SurvivesAChangeOfKindAndAMove) {
  const ScratchDir dir;
  WriteSite(MovedCard(), dir);
  const nlohmann::json first = Answer(dir, {"--fleet-gpus", "400", "--until", IsoTime(4 * kHourS)}).Only("gpu_fault");
  EXPECT_EQ(Answer(dir, {"--fleet-gpus", "400"}).Only("repeat_offender", "gpu02").at("id"), first.at("id"));
}

TEST(FindingId, SurvivesHeatGrowingIntoThrottling) {
  const ScratchDir dir;
  WriteSite({.plant =
                 [](Slot& slot) {
                   if (slot.index == 2) slot.extra_heat_c = 26;
                   if (slot.index == 2 && slot.time_s >= 12 * kHourS) slot.Overheat(0.3);
                 }},
            dir);
  const std::vector<nlohmann::json> early = Answer(dir, {"--until", IsoTime(11 * kHourS)}).Alarms();
  ASSERT_EQ(early.size(), 1);
  EXPECT_NE(early[0].at("kind"), "thermal_throttle");
  EXPECT_EQ(Answer(dir).Only("thermal_throttle").at("id"), early[0].at("id"));
}

TEST(FindingId, SurvivesAMerge) {
  const ScratchDir dir;
  WriteSite(FallenAndRebooted(6 * kHourS), dir);
  const nlohmann::json absence = Answer(std::vector{dir.Path("gpu01.csv")}).Only("missing_gpu");
  const Answer joined(dir);
  ASSERT_EQ(joined.Alarms().size(), 1) << joined.Listing();
  nlohmann::json ids = joined.Only("gpu_fault").at("merged_ids");
  ids.push_back(joined.Only("gpu_fault").at("id"));
  EXPECT_THAT(ids, testing::Contains(absence.at("id")));
}

TEST(FindingId, TellsHostsOfOneShortNameApart) {
  const ScratchDir dir;
  std::string log = "timestamp,host,gpu,temp_c,power_w,util_pct,throttle_reasons\n";
  for (int time_s = 0; time_s <= kHourS; time_s += kMinuteS) {
    for (const std::string host : {"gpu01.east", "gpu01.west"}) {
      log += IsoTime(time_s) + "," + host + ",0,88," + std::to_string(500 + time_s % 7) + ",99,0x20\n";
    }
  }
  dir.Write("log.csv", log);
  const Answer answer(dir, {"--scheduler", "kubernetes"});
  const nlohmann::json east = answer.Only("thermal_throttle", "gpu01.east");
  EXPECT_NE(east.at("id"), answer.Only("thermal_throttle", "gpu01.west").at("id"));
  EXPECT_THAT(east.at("action").get<std::string>(), testing::ContainsRegex("kubectl [-a-z ]+ gpu01\\.east"));
}

TEST(DoFirst, HasWhatIsActiveByWhatWaitingCostsAndNoCommandTwice) {
  Site site{.nodes = {{.number = 1, .gpus = 8}, {.number = 2, .gpus = 8}, {.number = 3, .gpus = 8}},
            .until_s = 10 * kDayS};
  site.plant = [](Slot& slot) {
    if (slot.Is(1, 0) && slot.time_s < 7 * kDayS) slot.Overheat(0.5);  // the costliest, but over
    if (slot.Is(2, 0)) slot.Overheat(0.1);                             // 24 GPU-hours so far, and 0.1 more each hour
    if ((slot.Is(3, 2) || slot.Is(3, 5)) && slot.time_s >= 10 * kDayS - 4 * kHourS) slot.Overheat(0.6);
  };
  const Answer answer(site);
  std::map<std::string, std::string> hosts;
  for (const nlohmann::json& alarm : answer.Alarms()) hosts[alarm.at("id")] = alarm.at("host");
  std::vector<std::string> drained;
  for (const nlohmann::json& step : answer["do_first"]) {
    const std::string host = hosts.at(step.at("id"));
    EXPECT_NE(host, "gpu01");
    if (step.at("command").dump().find("NodeName=" + host) != std::string::npos) drained.push_back(host);
  }
  EXPECT_THAT(drained, testing::ElementsAre("gpu03", "gpu02")) << answer["do_first"];
}

}  // namespace
}  // namespace gputriage::test::site
