#include "faults/availability.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/random.h"
#include "faults/lifetimes.h"
#include "faults/planned_work.h"
#include "faults/spares.h"
#include "faults/spares_replay.h"

namespace gputriage::faults {
namespace {

TimeNs Hour(double hours) { return FromSeconds(hours * kSecondsPerHour); }
FaultOptions Fleet(std::optional<int> nodes, double hours) {
  return {.fleet_nodes = nodes, .window = {0, Hour(hours)}};
}

Availability Analyse(std::vector<Outage> outages, const FaultOptions& options,
                     const std::vector<InventoryRow>& inventory = {}) {
  std::ranges::stable_sort(outages, {}, &Outage::start);
  return AnalyseAvailability({outages}, inventory, options).value_or(Availability{});
}

TEST(Availability, PowerSavingIsNoDowntimeAndARebootIsPlanned) {
  using enum Outage::Kind;
  const Availability result = Analyse({{"a", Hour(0), Hour(2), "xid"},
                                       {"b", Hour(0), Hour(90), "off", "", kPowerSaving},
                                       {"c", Hour(0), std::nullopt, "Future", "", kNotYetInService},
                                       {"d", Hour(10), Hour(20), "silent", "", kPlanned},
                                       {"d", Hour(20), Hour(26), "silent"}},
                                      Fleet(4, 100));
  EXPECT_EQ(result.faults, 2U);
  EXPECT_DOUBLE_EQ(result.down_node_h, 8);
  EXPECT_DOUBLE_EQ(result.planned_node_h, 10);
}

TEST(Availability, AnOpenDrainLastsToTheEndOfTheEvidence) {
  const OutageHistory history{{{"b", Hour(1), Hour(1.5), "disk"}, {"a", Hour(24), std::nullopt, "testing"}}};
  const auto result = AnalyseAvailability(history, {}, {.fleet_nodes = 2}, Interval{0, Hour(120)});
  EXPECT_NEAR(result.value_or(Availability{}).availability.value_or(0), 1 - 96.5 / 240, 1e-12);
}

TEST(Availability, LongerLogsDoNotStretchAShortHistory) {
  OutageHistory history;
  for (int i = 0; i < 10; ++i) history.outages.push_back({"a", Hour(900 + 10 * i), Hour(910 + 10 * i), "xid"});
  EXPECT_EQ(AnalyseAvailability(history, {}, {}, Interval{0, Hour(1000)}).value_or(Availability{}).window_h, 100);
}

TEST(Availability, CountsOverlapsOnceAndCensorsOpenOutages) {
  const Availability result = Analyse({{"a", Hour(10), Hour(20), "xid"},
                                       {"a", Hour(15), Hour(35), "fan"},
                                       {"b", Hour(18), Hour(19), "xid"},
                                       {"c", Hour(60), std::nullopt, "xid"},
                                       {"d", Hour(70), Hour(80), "Maintenance"}},
                                      Fleet(10, 100));
  EXPECT_EQ(result.faults, 4U);
  EXPECT_EQ(result.node_mtbf.mean_h, 250);
  EXPECT_NEAR(result.availability.value_or(0), 1 - 66.0 / 1000, 1e-12);
  EXPECT_NEAR(result.availability_with_planned.value_or(0), 1 - 76.0 / 1000, 1e-12);
  EXPECT_EQ(result.down_max, 2);
  EXPECT_EQ(result.repair.open, 1U);
  EXPECT_EQ(result.repair.median_h, 10);
  EXPECT_FALSE(result.repair.p90_h);
  EXPECT_EQ(result.by_node.front().name, "a");
}

TEST(Availability, NeverTakesTheFailedNodesForTheFleet) {
  const std::vector<Outage> outages = {{"a", Hour(1), Hour(2)}, {"b", Hour(1), Hour(2)}};
  const Availability result = Analyse(outages, Fleet(std::nullopt, 100));
  EXPECT_FALSE(result.availability);
  EXPECT_FALSE(result.node_mtbf.mean_h);
  EXPECT_EQ(result.system_mtbf.mean_h, 50);
  EXPECT_THROW(Analyse(outages, Fleet(1, 100)), UsageError);
}

TEST(Availability, AChangeOfStateIsNotANewFault) {
  const Availability result = Analyse({{"a", Hour(1), Hour(2), "xid"}, {"a", Hour(2), Hour(6), "xid"}}, Fleet(1, 10));
  EXPECT_EQ(result.faults, 1U);
  EXPECT_EQ(result.repair.mean_h, 5);
}

TEST(Availability, AnEarlierFaultAddsDowntimeButOnlyBoundsTheRate) {
  const Availability result = Analyse({{"a", Hour(-5), Hour(5)}, {"a", Hour(100), Hour(105)}}, Fleet(3, 100));
  EXPECT_EQ(result.faults, 0U);
  EXPECT_EQ(result.down_node_h, 5);
  EXPECT_FALSE(result.node_mtbf.mean_h);
  EXPECT_NEAR(result.node_mtbf.interval.value_or(stats::Interval{}).low, 300 / -std::log(0.05), 1e-6);
}

TEST(Availability, AnInventoryGivesTheHoursInService) {
  const Availability result = Analyse(
      {{"a", Hour(1), Hour(2)}, {"b", Hour(40), std::nullopt}, {"login", Hour(1), Hour(2)}}, Fleet(std::nullopt, 100),
      {{.host = "a"}, {.host = "a"}, {.host = "b", .in_service = {.until = Hour(50)}}});
  EXPECT_EQ(result.fleet_nodes, 2);
  EXPECT_EQ(result.node_mtbf.mean_h, 75);
  EXPECT_EQ(result.down_node_h, 11);
  EXPECT_EQ(result.warnings.size(), 1U);
}

TEST(Availability, SplitsAnOutageBetweenMonths) {
  const Availability result = Analyse({{"a", Hour(30 * 24), Hour(33 * 24)}}, Fleet(1, 59 * 24));
  ASSERT_EQ(result.by_month.size(), 2U);
  EXPECT_EQ(result.by_month[1].name, "1970-02");
  EXPECT_EQ(result.by_month[1].faults, 0U);
  EXPECT_NEAR(result.by_month[1].availability.value_or(0), 26.0 / 28, 1e-12);
}

TEST(Availability, TellsPlannedWorkByItsReason) {
  const std::vector<Outage> outages = {{.reason = "os_upgrade"},
                                       {.reason = "unplanned maintenance"},
                                       {.reason = "upgrade failed"},
                                       {.reason = "CHG-12"}};
  EXPECT_EQ(MarkPlanned(outages, ""), (std::vector{true, false, false, false}));
  EXPECT_EQ(MarkPlanned(outages, "^chg-"), (std::vector{false, false, false, true}));
  EXPECT_THROW(MarkPlanned(outages, "("), UsageError);
}

TEST(Lifetimes, CrossesTheNamedColumnsAndReportsAMissingOne) {
  const LifetimeTable table{
      {"cage", "batch", "slot"},
      {{1, true, {"10", "old", "1"}}, {2, false, {"2", "old", "1"}}, {3, true, {"2", "old", "2"}}}};
  const SurvivalStudy study =
      AnalyseLifetimes(table, {.group_by = {"Batch", "cage", "slto"}}).value_or(SurvivalStudy{});
  ASSERT_EQ(study.groups.size(), 2U);
  EXPECT_EQ(study.groups[0].values, (std::vector<std::string>{"old", "2"}));
  EXPECT_EQ(study.groups[0].units, 2U);
  EXPECT_EQ(study.groups[0].deaths, 1U);
  EXPECT_EQ(study.warnings.size(), 1U);
}

// Without spares a job gets through only if no node is out at its start and none fails.
TEST(SparesModel, MatchesTheClosedFormWithoutSpares) {
  EXPECT_NEAR(ChanceOfShortage({10, 1000, 20}, 0, 50), 1 - std::exp(-0.2 - 0.5), 1e-4);
}

TEST(SparesModel, MatchesTheReplayOfIndependentFailures) {
  constexpr int kNodes = 2000;
  constexpr double kHours = 400'000;
  Random random(7);
  DownSpans spans;
  for (std::uint32_t node = 0; node < kNodes; ++node) {
    double hour = random.Exponential(20'000);
    while (hour < kHours) {
      const double end = std::min(kHours, hour + random.Exponential(30));
      spans[node].push_back({Hour(hour), Hour(end)});
      hour = end + random.Exponential(20'000);
    }
  }
  const Downtime downtime(spans, 0, Hour(kHours));
  for (const auto& [job_nodes, spares] : {std::pair(kNodes, 7), std::pair(kNodes / 4, 2)}) {
    const double modelled =
        ChanceOfShortage({job_nodes, 20'000 * kSecondsPerHour, 30 * kSecondsPerHour}, spares, 200 * kSecondsPerHour);
    EXPECT_NEAR(HistoryReplay(downtime, kNodes, job_nodes, 200 * kSecondsPerHour).ShareShort(spares), modelled, 0.03);
  }
}

// Twenty nodes are out together for one hour of 1,000. A job of 100 h meets that from 101 of its 900 starting hours.
TEST(Spares, ABurstInTheHistoryRaisesTheAdvice) {
  std::vector<Outage> outages(20, {"", Hour(500), Hour(501)});
  for (std::size_t node = 0; node < outages.size(); ++node) outages[node].host = std::to_string(node);
  const Availability history = Analyse(outages, Fleet(100, 1000));
  const SparesPlan plan = PlanSpares({.duration_s = 100 * kSecondsPerHour}, history);
  EXPECT_EQ(plan.asked.spares, 20);
  EXPECT_LE(plan.asked.independent.never_short, 2);
  EXPECT_NEAR(plan.replay_short_with_independent.value_or(0), 101.0 / 900, 1e-3);
  EXPECT_EQ(plan.by_job_size.back().spares, 80);
  EXPECT_LE(PlanSpares({.duration_s = 100 * kSecondsPerHour, .confidence = 0.8}, history).asked.spares, 2);
  EXPECT_LE(PlanSpares({.repair_s = 60}, history).asked.spares, 2);
}

}  // namespace
}  // namespace gputriage::faults
