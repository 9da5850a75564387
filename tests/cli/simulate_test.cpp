#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/locations.h"
#include "support/program.h"
#include "support/scratch_dir.h"
#include "views/simulate_data.h"
#include "views/simulate_decision.h"

namespace gputriage::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

// 300 requests of 500 prompt tokens, one a second.
std::string WriteTrace(const ScratchDir& dir, int output_tokens = 40) {
  std::string text = "arrival_s,prompt_tokens,output_tokens\n";
  for (int i = 0; i < 300; ++i) text += std::to_string(i) + ",500," + std::to_string(output_tokens) + "\n";
  return dir.Write("trace.csv", text);
}

TEST(Simulate, AccountsForEveryRequestAndKilowattHour) {
  const ScratchDir dir;
  const auto result = RunJson({"simulate", WriteTrace(dir), "--scale", "3", "--policy", "joint,static"});
  EXPECT_EQ(result["requests"], 900);
  EXPECT_EQ(result["prompt_tokens"], 450000);
  EXPECT_EQ(result["output_tokens"], 36000);
  ASSERT_EQ(result["policies"].size(), 2U);
  for (const auto& policy : result["policies"]) {
    double sum_kwh = 0;
    for (const char* part : {"gpu_kwh", "server_rest_kwh", "server_fan_kwh", "cooling_kwh", "loss_kwh"})
      sum_kwh += policy[part].get<double>();
    EXPECT_NEAR(policy["facility_kwh"], sum_kwh, 1e-6);
    EXPECT_GT(policy["gpu_kwh"], result["gpu_lower_bound_kwh"]);
    EXPECT_EQ(policy["completed"], 900);
  }
  EXPECT_NEAR(result["joint_saving_pct"]["static"], result["policies"][1]["saving_pct"], 1e-6);
}

TEST(Simulate, DecidesNothingOnFiveMinutesOfTraffic) {
  const ScratchDir dir;
  const auto decision = RunJson({"simulate", WriteTrace(dir), "--policy", "joint,best_clock,autoscale"})["decision"];
  EXPECT_EQ(decision["verdict"], "cannot_tell");
  EXPECT_TRUE(decision["kwh_per_year"].is_null());
}

TEST(Simulate, DecidesAgainstTheBestRivalThatMeetsTheTargets) {
  using simulation::Policy;
  const auto decide = [](double joint_kwh, bool joint_meets_targets) {
    simulation::Study study;
    study.duration_s = 86400;
    study.policies = {
        {.policy = Policy::kBestClock, .facility_kwh = 1000, .cost = 100, .slo_met = true},
        {.policy = Policy::kAutoscale, .facility_kwh = 700, .slo_met = false},
        {.policy = Policy::kJoint, .facility_kwh = 500, .cost = 50, .slo_met = true},  // control cannot pace
        {.policy = Policy::kJointUnpaced, .facility_kwh = joint_kwh, .cost = 90, .slo_met = joint_meets_targets}};
    return views::Decide(study, {}).value();
  };
  const views::Decision ahead = decide(900, true);
  EXPECT_EQ(ahead.verdict, "worth_a_trial");
  EXPECT_EQ(ahead.rival, "best_clock");
  EXPECT_EQ(ahead.yearly_saving_kwh, 36500);
  EXPECT_EQ(ahead.yearly_saving_cost, 3650);
  EXPECT_EQ(decide(980, true).verdict, "not_worth_it");
  EXPECT_EQ(decide(900, false).verdict, "not_worth_it");
}

TEST(Simulate, TheWinnerIsTheThriftiestInsideTheTargets) {
  using simulation::Policy;
  simulation::Study study;
  study.policies = {{.policy = Policy::kBestFixed, .facility_kwh = 800, .cost = 95, .slo_met = true},
                    {.policy = Policy::kAutoscale, .facility_kwh = 700, .slo_met = false},
                    {.policy = Policy::kJoint, .facility_kwh = 900, .cost = 90, .slo_met = true}};
  EXPECT_EQ(views::Winner(study, simulation::Objective::kEnergy).policy, Policy::kBestFixed);
  EXPECT_EQ(views::Winner(study, simulation::Objective::kCost).policy, Policy::kJoint);
  study.policies[0].over_limit_s = 60;
  EXPECT_EQ(views::Winner(study, simulation::Objective::kEnergy).policy, Policy::kJoint);
}

std::string FirstWords(const std::vector<std::string>& arguments) {
  std::string text = RunProgram(arguments).out;
  std::ranges::replace(text, '\n', ' ');
  return text.substr(0, text.find("Policies ("));
}

TEST(Simulate, ClaimsNoSavingWhereEveryPolicyFails) {
  const ScratchDir dir;
  const std::string trace = WriteTrace(dir);
  EXPECT_THAT(
      FirstWords({"simulate", trace, "--config", dir.Write("site.toml", "[plant]\npower_limit_kw = 0.2\n")}),
      AllOf(StartsWith("Simulated: no policy serves"), HasSubstr("so does joint"), Not(HasSubstr("less than"))));
  EXPECT_THAT(FirstWords({"simulate", trace, "--tpot-p99", "2ms", "--policy", "static,joint"}),
              AllOf(StartsWith("Simulated: no policy meets"), Not(HasSubstr("less than"))));
}

TEST(Simulate, SaysWhatItRanksByAndWhatItDidNotTry) {
  const ScratchDir dir;
  const std::string trace = WriteTrace(dir, 1);
  const std::string site = dir.Write("site.toml", "[plant]\npower_limit_kw = 100\n");
  EXPECT_THAT(FirstWords({"simulate", trace, "--config", site, "--objective", "cost", "--policy", "static,joint"}),
              AllOf(HasSubstr("wins on cost."), HasSubstr("at least 199% under static"), Not(HasSubstr("nan"))));
  EXPECT_THAT(RunProgram({"simulate", trace, "--past", trace, "--policy", "joint"}).err,
              HasSubstr("--past changes nothing"));
}

TEST(Simulate, DistrustsAModelThatIsFarFromTheMeter) {
  const ScratchDir dir;
  // Four GPUs and half a host cannot draw 120 kW for these five minutes.
  const std::string site =
      dir.Write("site.toml", "[current]\ninstances = 1\ngpus_per_instance = 4\nmetered_kwh = 10\n");
  const Outcome outcome = RunProgram({"simulate", WriteTrace(dir), "--config", site, "--policy", "current", "--json"});
  const auto result = nlohmann::json::parse(outcome.out);
  EXPECT_LT(result["meter_error_pct"], -90);
  EXPECT_EQ(result["checks"][0]["status"], "found");
}

TEST(Simulate, TheMeterIsComparedWithTheSiteAsDescribedWhateverTheSeed) {
  const ScratchDir dir;
  const std::string trace = WriteTrace(dir);
  const std::string fleet = "[current]\ninstances = 2\ngpus_per_instance = 4\n";
  const std::string exact = dir.Write("exact.toml", fleet + "[serving]\nmodel_error = 0\n");
  const auto true_kwh =
      RunJson({"simulate", trace, "--config", exact, "--policy", "current"})["policies"][0]["facility_kwh"];
  const std::string site = dir.Write("site.toml", fleet + "metered_kwh = " + true_kwh.dump());
  for (const std::string seed : {"1", "2", "3"}) {
    const auto result = RunJson({"simulate", trace, "--config", site, "--policy", "current", "--seed", seed});
    EXPECT_NEAR(result["meter_error_pct"], 0, 0.01) << seed;
  }
}

TEST(Simulate, TheExampleGivesAnAnswerATableAndAPage) {
  const ScratchDir dir;
  const std::string trace = SourcePath("examples/synthetic-requests.csv");
  const Outcome outcome =
      RunProgram({"simulate", trace, "--config", SourcePath("examples/site.toml"), "--html", dir.Path("page.html")});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out,
              AllOf(StartsWith("Simulated: "), HasSubstr(" wins."), HasSubstr("Coordination"), HasSubstr("Assumed")));
  EXPECT_THAT(ReadFile(dir.Path("page.html")), AllOf(HasSubstr("energy by component"), HasSubstr("Supply temperature"),
                                                     HasSubstr("What each policy is")));
  EXPECT_THAT(RunProgram({"simulate", trace, "--policy", "static", "--csv"}).out,
              AllOf(StartsWith("name,"), HasSubstr("\nstatic,")));
}

TEST(Simulate, NamesWhatIsWrong) {
  const ScratchDir dir;
  const std::string trace = WriteTrace(dir);
  const std::string air = dir.Write("air.toml", "cooling = \"air\"\n");
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{"--policy", "static,jiont"}, "joint"},
      {{"--policy", "current"}, "[current]"},
      {{"--config", dir.Write("slip.toml", "[serving]\nboot_tim = \"1m\"\n")}, "boot_time"},
      {{"--config", dir.Write("size.toml", "[current]\ninstances = 1\ngpus_per_instance = 3\n")}, "size.toml:3"},
      {{"--config", air, "--cooling", "liquid"}, "disagrees"},
      {{"--config", air, "--html", air}, "is an input"}};
  for (auto [arguments, message] : cases) {
    arguments.insert(arguments.begin(), {"simulate", trace});
    const Outcome outcome = RunProgram(arguments);
    EXPECT_EQ(outcome.status, 2) << message;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

}  // namespace
}  // namespace gputriage::test
