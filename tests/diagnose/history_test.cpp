#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "diagnose/site/answer.h"
#include "support/locations.h"
#include "support/program.h"

// All of these logs are synthetic.
namespace gputriage::test::site {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class History : public testing::Test {
 protected:
  std::string File() const { return kept.Path("history.db"); }

  // Diagnoses what the site logged between two times. Its records and kernel lines are those of that time.
  Answer Run(Site site, int since_s, int until_s, std::vector<std::string> flags = {}) {
    site.since_s = since_s;
    site.until_s = until_s;
    std::erase_if(site.kernel_lines, [&](const auto& line) { return line.first < since_s || line.first > until_s; });
    flags.insert(flags.end(), {"--history", File()});
    return Answer(site, flags);
  }
  Answer Day(const Site& site, int day, std::vector<std::string> flags = {}) {
    return Run(site, day * kDayS, (day + 1) * kDayS, std::move(flags));
  }

  json Stored(std::vector<std::string> flags = {}) const {
    flags.insert(flags.begin(), {"usage", "--history", File()});
    return RunJson(flags);
  }
  double StoredHours(const char* line) const { return Stored()["ledger"]["gpu_hours"].at(line); }
  double HoursOfJob(const std::string& id) const {
    const json usage = Stored({"--by", "job"});
    for (const json& group : usage["groups"]) {
      if (group.at("name") == id) return group["gpu_hours"].at("total");
    }
    return 0;
  }

  ScratchDir kept;
};

Site HotOn(const std::vector<int>& days) {
  return {.nodes = {Node{1}, Node{2}}, .plant = [days](Slot& slot) {
            if (slot.Is(1, 2) && std::ranges::count(days, (slot.time_s - 1) / kDayS) > 0) slot.Overheat(0.3);
          }};
}

TEST_F(History, SaysWhatIsNewWhatEndedAndWhatCameBack) {
  const Site site = HotOn({0, 1, 4});
  const auto change_on = [&](int day) {
    const std::vector<json> alarms = Run(site, day * kDayS + kHourS, (day + 1) * kDayS).Alarms();
    return alarms.empty() ? ""
                          : alarms[0].at("change").get<std::string>() + " " + alarms[0].at("state").get<std::string>();
  };
  EXPECT_EQ(change_on(0), "new active");
  EXPECT_EQ(change_on(1), "continuing active");
  EXPECT_EQ(change_on(2), "ended resolved");
  EXPECT_EQ(change_on(3), "");
  EXPECT_EQ(change_on(1), "continuing resolved");
  EXPECT_EQ(change_on(4), "returned active");
}

TEST_F(History, NeitherSilenceNorIdlenessEndsAFinding) {
  Day(HotOn({0}), 0);
  const Answer unheard = Day({.nodes = {Node{2}}}, 1);
  EXPECT_EQ(unheard.Alarms("gpu01").at(0).at("state"), "active");
  EXPECT_EQ(unheard["changes"].at("unheard_hosts"), json({"gpu01"}));
  EXPECT_EQ(Day({.plant = [](Slot& slot) { slot.Free(); }}, 2).Alarms("gpu01").at(0).at("change"), "continuing");
}

TEST_F(History, AHealthyHostThatSendsNothingMoreGetsNoAllClear) {
  const auto run_without_gpu01 = [&](int day, std::vector<std::string> flags = {}) {
    const ScratchDir logs;
    WriteSite({.nodes = {Node{2}}, .since_s = day * kDayS + kHourS, .until_s = (day + 1) * kDayS}, logs);
    flags.insert(flags.end(), {logs.Path(), "--history", File(), "--fail-on", "warning"});
    flags.insert(flags.begin(), "diagnose");
    return RunProgram(flags);
  };
  Day({.nodes = {Node{1}, Node{2}}}, 0);
  EXPECT_EQ(run_without_gpu01(0).status, 0) << "the history has that day's readings";
  for (const int day : {1, 2}) {
    const Outcome outcome = run_without_gpu01(day);
    EXPECT_EQ(outcome.status, 4);
    EXPECT_THAT(outcome.out, HasSubstr("gpu01"));
  }
  const std::string retired = kept.Write("s.toml", "[[silence]]\nhost = 'gpu01'\nreason = 'retired'\n");
  EXPECT_EQ(run_without_gpu01(3, {"--silence", retired}).status, 0);
  EXPECT_EQ(run_without_gpu01(9).status, 0);
}

TEST_F(History, ACardsRecordMakesNoHistory) {
  const ScratchDir logs;
  WriteSite({}, logs);
  const Outcome outcome = RunProgram({"diagnose", logs.Path(), "--gpu", "gpu01:0", "--history", File()});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("cannot open the history"));
  EXPECT_FALSE(std::filesystem::exists(File()));
  Day({}, 0);
  EXPECT_EQ(RunProgram({"diagnose", logs.Path(), "--gpu", "gpu01:0", "--history", File()}).status, 0);
}

TEST_F(History, AQuietLogDoesNotMendAGpuThatLeftTheBus) {
  const auto state_after = [&](int day, bool boots) {
    Site site{.since_s = day * kDayS, .until_s = (day + 1) * kDayS};
    if (day == 0) site.LogXid(kHourS, Node{}, 1, 101, 79);
    if (boots) site.LogBoot(day * kDayS + kHourS, Node{});
    site.kernel_lines.emplace(day * kDayS, IsoTime(day * kDayS) + " gpu01 kernel: eth0: up");
    const ScratchDir dir;
    WriteRecords(site, dir);
    return Answer(dir, {"--history", File()}).Alarms().at(0).at("state");
  };
  EXPECT_EQ(state_after(0, false), "active");
  EXPECT_EQ(state_after(1, false), "active");
  EXPECT_EQ(state_after(2, true), "resolved");
}

TEST_F(History, OverlappingAndRepeatedRunsCountOnce) {
  // One of four GPUs is free from hour 20 to hour 30.
  const Site site{.plant = [](Slot& slot) {
    if (slot.index == 0 && slot.During(20 * kHourS, 30 * kHourS)) slot.Free();
  }};
  for (const auto& [since_h, until_h] : {std::pair(0, 26), {25, 50}, {25, 50}, {10, 40}, {60, 72}, {45, 65}})
    Run(site, since_h * kHourS, until_h * kHourS);
  EXPECT_NEAR(StoredHours("total"), 4 * 72, 1e-6);
  EXPECT_NEAR(StoredHours("unallocated"), 10, 1e-6);
  const json second_day = Stored({"--since", IsoTime(kDayS), "--until", IsoTime(2 * kDayS)});
  EXPECT_NEAR(second_day["ledger"]["gpu_hours"].at("unallocated").get<double>(), 6, 1e-6);
  EXPECT_EQ(Stored().at("trend").size(), 3);
}

TEST_F(History, LateJobRecordsCorrectEarlierDays) {
  Day({}, 0);
  const Site with_jobs{.jobs = {{7, Node{}, 6 * kHourS, 30 * kHourS}, {8, Node{}, 30 * kHourS, 48 * kHourS}}};
  for (int repeat = 0; repeat < 2; ++repeat) {
    Day(with_jobs, 1);
    EXPECT_NEAR(HoursOfJob("7"), 4 * 24, 0.01);
    EXPECT_NEAR(StoredHours("total"), 4 * 48, 1e-6);
    EXPECT_NEAR(StoredHours("working"), 4 * 48, 1e-6);
  }
  Day({}, 1);
  EXPECT_NEAR(HoursOfJob("8"), 4 * 18, 0.01);
}

TEST_F(History, ReadingsThatComeAfterTheRecordsFillThemIn) {
  const Site site{.jobs = {{7, Node{}, 0, 12 * kHourS}, {8, Node{}, 12 * kHourS, kDayS}}};
  const ScratchDir records;
  WriteRecords(site, records);
  RunJson({"usage", records.Path(), "--history", File()});
  Run(site, 14 * kHourS, 20 * kHourS);
  EXPECT_NEAR(StoredHours("working"), 4 * 6, 1e-6);
  EXPECT_NEAR(HoursOfJob("7"), 4 * 12, 0.01);
  EXPECT_NEAR(HoursOfJob("8"), 4 * 12, 0.01);
}

TEST_F(History, IncidentsAddUpAcrossRunsAndFollowTheCard) {
  Site site{.nodes = {Node{1, 8}, Node{2, 8}, Node{3, 8}}, .step_s = kHourS, .plant = [](Slot& slot) {
              if (slot.time_s >= 2 * kDayS && slot.index == 1 && slot.node < 3) slot.card = slot.node == 1 ? 201 : 101;
            }};
  for (int day = 0; day < 4; ++day) site.LogXid(day * kDayS + 2 * kHourS, site.nodes[day < 2 ? 0 : 1], 1, 101, 48);
  for (const int day : {0, 1, 1, 2}) Run(site, day * kDayS, (day + 1) * kDayS - kHourS);
  EXPECT_THAT(Day(site, 3).Only("repeat_offender", "gpu02").dump(), HasSubstr("4 incidents"));

  const json card = RunJson({"diagnose", "--history", File(), "--gpu", CardSerial(101)}).at("gpu");
  EXPECT_EQ(card.at("uuid"), CardUuid(101));
  EXPECT_EQ(card.at("slots").size(), 2);
  EXPECT_EQ(card.at("incidents").size(), 4);
  EXPECT_THAT(card["incidents"][0].at("lines").dump(), HasSubstr("double bit error"));
  EXPECT_EQ(card.at("followed_the_card"), true);
  EXPECT_EQ(RunJson({"diagnose", "--history", File(), "--gpu", "gpu02:1"}).at("gpu"), card);
}

TEST_F(History, ADeadGpuStaysCriticalAfterItsXidHasLeftTheWindow) {
  Site site{.nodes = {Node{1}, Node{2}}, .plant = [](Slot& slot) {
              if (slot.Is(1, 1) && slot.During(12 * kHourS, 3 * kDayS + kHourS)) slot.Vanish();
            }};
  site.LogXid(12 * kHourS, Node{}, 1, 101, 79);
  const json first = Day(site, 0).Only("gpu_fault");
  for (const int day : {1, 2}) {
    const Answer answer = Day(site, day);
    ASSERT_EQ(answer.Alarms().size(), 1) << answer.Listing();
    const json later = answer.Only("gpu_fault");
    for (const char* key : {"id", "severity", "state", "message"}) EXPECT_EQ(later.at(key), first.at(key));
    EXPECT_EQ(later.at("change"), "continuing");
    EXPECT_NEAR(later.at("gpu_hours_lost").get<double>(), 24, 0.2);
  }
  EXPECT_EQ(Day(site, 3).Alarms().at(0).at("change"), "ended");
}

TEST_F(History, WorkBeforeAFaultDoesNotShowARecovery) {
  Site site{.plant = [](Slot& slot) {
    if (slot.During(20 * kHourS, 2 * kDayS)) slot.Free();
  }};
  site.LogXid(20 * kHourS, Node{}, 1, 101, 119);
  EXPECT_EQ(Day(site, 0).Only("gpu_fault").at("state"), "active");
  site.kernel_lines.clear();
  EXPECT_EQ(Run(site, 0, 2 * kDayS).Only("gpu_fault").at("state"), "active");
  EXPECT_EQ(Run(site, kDayS, 3 * kDayS).Only("gpu_fault").at("change"), "ended");
}

TEST_F(History, AMildErrorDoesNotEndTheNeedForANewCard) {
  Site site;
  site.LogXid(kHourS, Node{}, 1, 101, 64);
  site.LogXid(kDayS + kHourS, Node{}, 1, 101, 94);
  Day(site, 0);
  for (const int day : {1, 2}) {
    const json fault = Day(site, day).Alarms().at(0);
    EXPECT_EQ(fault.at("severity"), "critical");
    EXPECT_EQ(fault.at("state"), "active");
  }
}

TEST_F(History, AFaultThatCameAndWentAgainIsTold) {
  Site site;
  for (const int day : {0, 2}) {
    site.LogXid(day * kDayS + kHourS, Node{}, 1, 101, 79);
    site.LogBoot(day * kDayS + 2 * kHourS, Node{});
  }
  Day(site, 0);
  EXPECT_EQ(Day(site, 2).Alarms().at(0).at("change"), "returned");
  EXPECT_EQ(Day(site, 2).Alarms().at(0).at("change"), "continuing");
}

TEST_F(History, AWarningThatTurnsCriticalIsNew) {
  Site site{.nodes = {Node{1}, Node{2}}, .plant = [](Slot& slot) {
              if (slot.Is(1, 1)) slot.Vanish();
            }};
  site.LogXid(kDayS + kHourS, Node{}, 1, 101, 79);
  EXPECT_EQ(Day(site, 0).Alarms().at(0).at("severity"), "warning");
  EXPECT_EQ(Day(site, 1).Only("gpu_fault").at("change"), "new");
}

TEST_F(History, AJobsEndEndsItsWasteThoughItsHostIsSilent) {
  const ScratchDir first;
  WriteSite({.plant = [](Slot& slot) { slot.Idle(); }}, first);
  first.Write("sacct.txt",
              "JobID|User|State|Start|End|ElapsedRaw|NodeList|AllocTRES\n"
              "7|ann|RUNNING|2026-03-02T00:00:00|Unknown|86400|gpu01|gres/gpu=4\n");
  EXPECT_EQ(Answer(first, {"--history", File()}).Only("idle_job").at("state"), "active");
  EXPECT_EQ(Day({.nodes = {Node{2}}, .jobs = {{7, Node{}, 0, 30 * kHourS}}}, 1).Only("idle_job").at("change"), "ended");
}

TEST_F(History, AKilledJobLosesTheWorkOfItsEarlierDays) {
  const int killed_s = 2 * kDayS + 12 * kHourS;
  Site site{.jobs = {{7, Node{}, 6 * kHourS, killed_s, "FAILED"}}};
  site.LogXid(killed_s, Node{}, 1, 101, 48);
  for (const int day : {0, 1, 2, 2})
    Day(site, day, {"--since", IsoTime(day * kDayS), "--until", IsoTime((day + 1) * kDayS)});
  EXPECT_NEAR(StoredHours("lost"), 4 * 54, 0.01);
  EXPECT_NEAR(StoredHours("total"), 4 * 72, 1e-6);
  const json card = RunJson({"diagnose", "--history", File(), "--gpu", "gpu01:1"}).at("gpu");
  EXPECT_NEAR(card["killed_jobs"].at(0).at("gpu_hours_lost").get<double>(), 4 * 54, 0.01);

  site.kernel_lines.clear();
  Day(site, 2);
  EXPECT_NEAR(StoredHours("lost"), 4 * 54, 0.01);
}

TEST_F(History, AHostsFullAndShortNamesCountOnce) {
  Day({.nodes = {Node{.name = "gpu01.example.org"}}}, 0);
  const ScratchDir records;
  WriteRecords({.jobs = {{7, Node{}, 0, kDayS}}}, records);
  RunJson({"usage", records.Path(), "--history", File()});
  EXPECT_NEAR(StoredHours("total"), 4 * 24, 1e-6);
  EXPECT_NEAR(HoursOfJob("7"), 4 * 24, 0.01);
}

TEST_F(History, ACardThatGoesBackToItsSlotHasThreeStays) {
  const Site site{.nodes = {Node{1}, Node{2}}, .plant = [](Slot& slot) {
                    if (slot.index == 1 && slot.During(kDayS, 2 * kDayS)) slot.card = slot.node == 1 ? 201 : 101;
                  }};
  for (int day = 0; day < 4; ++day) Run(site, day * kDayS, (day + 1) * kDayS - kHourS);
  const json card = RunJson({"diagnose", "--history", File(), "--gpu", CardUuid(101)}).at("gpu");
  std::vector<std::string> hosts;
  for (const json& slot : card.at("slots")) hosts.push_back(slot.at("host"));
  EXPECT_THAT(hosts, testing::ElementsAre("gpu01", "gpu02", "gpu01"));
}

TEST_F(History, FindsACreepThatNoSingleDayShows) {
  const Site site{.step_s = 5 * kMinuteS, .plant = [](Slot& slot) {
                    if (slot.index == 3) slot.extra_heat_c = 0.3 * slot.time_s / kDayS - 3;
                  }};
  for (int day = 0; day < 20; day += 2) Day(site, day);
  EXPECT_EQ(Day(site, 20).Only("thermal_creep").at("gpu"), 3);
  EXPECT_THAT(Answer(Site{.since_s = 20 * kDayS, .until_s = 21 * kDayS, .plant = site.plant}).Listing(),
              testing::Not(HasSubstr("creep")));
}

TEST_F(History, LeavesOtherFilesAloneAndMayLieAmongTheLogs) {
  const ScratchDir logs;
  WriteSite({}, logs);
  const std::string notes = kept.Write("notes.txt", std::string(200, 'x'));
  ExpectRefused({"diagnose", logs.Path(), "--history", notes}, "not a database");
  EXPECT_EQ(std::filesystem::file_size(notes), 200);
  ExpectRefused({"usage", "--history", File()}, "cannot open");
  for (int run = 0; run < 2; ++run)
    EXPECT_EQ(RunProgram({"diagnose", logs.Path(), "--history", logs.Path("h.db"), "--fail-on", "warning"}).status, 0);
}

// It holds a day of four GPUs on gpu01, of which GPU 1 worked for 18 hours, had an Xid 79 and was gone for six.
TEST_F(History, Version1StillOpensAndTakesMoreRuns) {
  std::filesystem::copy_file(SourcePath("tests/cli/data/version-1/history.db"), File());
  EXPECT_NEAR(StoredHours("total"), 96, 1e-6);
  EXPECT_NEAR(RunJson({"diagnose", "--history", File(), "--gpu", "gpu01:1"})["gpu"].at("unusable_hours").get<double>(),
              6, 0.2);
  EXPECT_EQ(Day({}, 1).Alarms().at(0).at("change"), "ended");
  EXPECT_NEAR(StoredHours("total"), 192, 1e-6);
}

TEST(CardRecord, GivesTheHoursDownAndTheJobsKilledWithoutAHistory) {
  Site site{.plant =
                [](Slot& slot) {
                  if (slot.index == 1 && slot.time_s >= 18 * kHourS) slot.Vanish();
                },
            .jobs = {{7, Node{}, 0, 18 * kHourS + 5, "FAILED"}}};
  site.LogXid(18 * kHourS, Node{}, 1, 101, 79);
  const Answer answer(site, {"--gpu", CardUuid(101)});
  EXPECT_NEAR(answer["gpu"].at("unusable_hours").get<double>(), 6, 0.2);
  EXPECT_EQ(answer["gpu"].at("killed_jobs").at(0).at("id"), "7");
  EXPECT_EQ(answer["gpu"].at("followed_the_card"), false);
  EXPECT_TRUE(answer["findings"].at(0).value("change", json()).is_null());
  EXPECT_TRUE(Answer(site, {"--gpu", "gpu01:2"})["findings"].empty());
}

TEST_F(History, ASilencedFindingKeepsItsCostAndLeavesFailOn) {
  const ScratchDir logs;
  WriteSite(HotOn({0}), logs);
  const auto status_under = [&](const std::string& entry) {
    return RunProgram({"diagnose", logs.Path(), "--fail-on", "warning", "--silence",
                       kept.Write("s.toml", "[[silence]]\nreason = 'ticket 12'\n" + entry)})
        .status;
  };
  EXPECT_EQ(status_under("host = 'gpu02'"), 1);
  EXPECT_EQ(status_under("host = 'gpu01'\nuntil = 2020-01-01"), 1);
  EXPECT_EQ(status_under("kind = 'hot'"), 2);
  EXPECT_EQ(status_under(""), 2);
  for (const std::string hosts : {"gpu[01-02]", "gpu01,gpu02", "gpu*"})
    EXPECT_EQ(status_under("host = '" + hosts + "'"), 2) << hosts;
  EXPECT_EQ(status_under("host = 'gpu01.example.org'\nuntil = '2090-01-01'"), 0);
  const Answer silenced(logs, {"--silence", kept.Path("s.toml")});
  EXPECT_EQ(silenced["findings"][0].at("state"), "silenced");
  EXPECT_TRUE(silenced["do_first"].empty());
  EXPECT_NEAR(silenced["loss"].at("gpu_hours").get<double>(), 24 * 0.3, 0.1);
}

TEST_F(History, ASilencedFindingThatGrowsWorseIsHeardAgain) {
  const std::vector<std::string> flags = {"--silence",
                                          kept.Write("s.toml", "[[silence]]\nhost = 'gpu01'\nreason = 'known'\n")};
  Site site;
  site.LogXid(23 * kHourS + 1800, Node{}, 1, 101, 94);
  site.LogXid(kDayS + 23 * kHourS + 1800, Node{}, 1, 101, 64);
  EXPECT_EQ(Day(site, 0, flags)["findings"].at(0).at("state"), "silenced");
  EXPECT_EQ(Day(site, 1, flags)["findings"].at(0).at("state"), "active");
}

}  // namespace
}  // namespace gputriage::test::site
