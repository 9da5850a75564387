#include <gmock/gmock.h>

#include "diagnose/site/answer.h"
#include "diagnose/site/history.h"

namespace gputriage::test::site {
namespace {

struct Naming {
  const char* kind;
  const char* cause;  // null where the logs cannot tell
  int first_seen_s;
};

std::vector<Naming> RightNames(const Planted& problem) {
  const Naming heat{"thermal_throttle", "heat", problem.since_s};
  const Naming fault{"gpu_fault", "hardware", problem.death_s};
  switch (problem.mishap) {
    case Mishap::kHeat:
      return {heat};
    case Mishap::kPowerCap:
      return {{"clock_deficit", "power_cap", problem.since_s}};
    case Mishap::kLowClock:
      return {{"clock_deficit", nullptr, problem.since_s}};
    case Mishap::kHeatThenFatalXid:
      return {heat, fault};
    case Mishap::kStaleDeath:
      return {fault};
    case Mishap::kVanishedCard:
      return {{"missing_gpu", nullptr, problem.death_s}};
  }
  return {};
}

void ExpectNamedAndCosted(const Answer& answer, const Planted& problem, Books truth, int step_s) {
  SCOPED_TRACE(problem.node.name);
  const std::vector<Naming> names = RightNames(problem);
  EXPECT_EQ(answer.Alarms(problem.node.name).size(), names.size());
  double claimed_gpu_hours = 0;
  for (const Naming& name : names) {
    const nlohmann::json finding = answer.Only(name.kind, problem.node.name);
    if (problem.mishap != Mishap::kPowerCap) {
      EXPECT_EQ(finding.at("gpu"), problem.gpu);
    }
    if (name.cause != nullptr) {
      EXPECT_EQ(finding.at("cause"), name.cause);
    }
    EXPECT_EQ(finding.at("state"), problem.repaired ? "resolved" : "active");
    if (problem.repaired) {
      EXPECT_EQ(finding.at("severity"), "warning");
    }
    // A GPU that rests just then shows its trouble a round later.
    EXPECT_THAT(finding.at("first_seen").get<std::string>(),
                testing::AllOf(testing::Ge(IsoTime(name.first_seen_s - step_s)),
                               testing::Le(IsoTime(name.first_seen_s + step_s))));
    claimed_gpu_hours += finding.at("gpu_hours_lost").get<double>();
  }
  const double true_gpu_hours = truth.gpu_hours["down"] + truth.gpu_hours["lost"] + truth.gpu_hours["slowed"];
  EXPECT_NEAR(claimed_gpu_hours, true_gpu_hours, 0.02 * true_gpu_hours);
}

class LongCluster : public testing::TestWithParam<int> {};

TEST_P(LongCluster, HasItsProblemsNamedAndEveryHourBooked) {
  const History history = MakeHistory(GetParam(), 61);
  const ScratchDir dir;
  const std::map<int, Books> truth = WriteSite(history.site, dir);
  const Answer answer(dir);
  SCOPED_TRACE(answer.Listing());

  for (const Planted& problem : history.problems) {
    ExpectNamedAndCosted(answer, problem, truth.at(problem.node.number), history.site.step_s);
  }
  for (const nlohmann::json& alarm : answer.Alarms(history.site.nodes.back().name)) {
    EXPECT_EQ(alarm.at("kind"), "log_gap");
  }

  Books all;
  int slots = 0;
  for (const Node& node : history.site.nodes) {
    slots += node.gpus;
    for (const auto& [line, hours] : truth.at(node.number).gpu_hours) all.gpu_hours[line] += hours;
    for (const auto& [line, kwh] : truth.at(node.number).kwh) all.kwh[line] += kwh;
  }
  EXPECT_EQ(answer["ledger"].at("gpu_count"), slots);
  for (const char* line : kLedgerLines) {
    // Half an hour, of some 35,000: the jobs that were killed ended between two rounds.
    EXPECT_NEAR(answer.Hours(line), all.gpu_hours[line], 0.5) << line;
    EXPECT_NEAR(answer.Kwh(line), all.kwh[line], 0.3 + 0.001 * all.kwh[line]) << line;
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, LongCluster, testing::Range(1, 5));

}  // namespace
}  // namespace gputriage::test::site
