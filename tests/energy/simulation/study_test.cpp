#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/random.h"
#include "energy/simulation/study.h"
#include "support/locations.h"
#include "support/program.h"

namespace gputriage::simulation {
namespace {

using nlohmann::json;

json PolicyNamed(const json& result, const std::string& name) {
  for (const json& policy : result.at("policies")) {
    if (policy.at("name") == name) return policy;
  }
  throw std::runtime_error("no policy " + name);
}

// Synthetic traffic at a rate that swings between `low` and `high` every `period_s`.
StudyRequest Swinging(double low_per_s, double high_per_s, double period_s, int periods) {
  StudyRequest request;
  Random random(1);
  for (int i = 0; i < 2000; ++i) {
    request.workload.requests.push_back(
        {0, static_cast<std::uint32_t>(200 + random.Below(2000)), static_cast<std::uint32_t>(50 + random.Below(300))});
  }
  for (int half = 0; half <= 2 * periods; ++half)
    request.workload.rates.push_back({half * period_s / 2, half % 2 == 0 ? high_per_s : low_per_s});
  return request;
}

TEST(Study, JointFollowsADailySwingInsideTheTargets) {
  StudyRequest request = Swinging(3, 24, 43200, 1);
  request.policies = {Policy::kStatic, Policy::kJoint, Policy::kJointPowerOff};
  const Study study = RunStudy(request);
  const PolicyResult& joint = study.policies.at(1);
  EXPECT_TRUE(joint.slo_met);
  EXPECT_EQ(joint.completed, study.requests);
  EXPECT_EQ(joint.mean_gpus, study.policies[0].peak_gpus) << "it powers nothing off";
  EXPECT_LT(study.policies[2].mean_gpus, 0.95 * joint.mean_gpus);
  EXPECT_GT(joint.gpu_kwh, study.gpu_lower_bound_kwh);
  EXPECT_NEAR(joint.gpu_kwh + joint.host_kwh + joint.server_fan_kwh + joint.cooling_kwh + joint.loss_kwh,
              joint.facility_kwh, 1e-6);
}

// A small seeded sample of what tools/controller_matrix.py runs: synthetic hours with steps and spikes in them.
TEST(Study, JointMeetsTheTargetsOnSpikyLoadsAndKeepsUpWithTheBestFixedSettings) {
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    Random random(seed);
    StudyRequest request = Swinging(1, 1, 1, 0);
    request.workload.rates.clear();
    const double base_per_s = random.Uniform(2, 8);
    for (int minute = 0; minute <= 60; minute += 1 + static_cast<int>(random.Below(8)))
      request.workload.rates.push_back(
          {60.0 * minute, base_per_s * (random.Below(4) == 0 ? 5 : random.Uniform(0.5, 1.5))});
    request.seed = seed;
    if (seed % 2 == 0) request.targets = {1, 0.05};
    if (seed % 3 == 0) request.site = plant::LiquidSite();
    request.policies = {Policy::kBestClock, Policy::kBestFixed, Policy::kJoint};
    const Study study = RunStudy(request);
    const auto saving_pct = [&](std::size_t i) { return study.policies.at(i).saving_pct.value_or(NAN); };
    for (const PolicyResult& result : study.policies) EXPECT_TRUE(result.slo_met) << seed << ": " << result.setting;
    EXPECT_GE(saving_pct(1), saving_pct(0)) << seed;
    EXPECT_GE(saving_pct(2), std::max(10.0, saving_pct(1) - 1)) << seed;
  }
}

TEST(Study, JointSavesOnRequestsOfOneToken) {
  StudyRequest request = Swinging(8, 8, 1800, 1);
  for (serving::Request& each : request.workload.requests) each.output_tokens = 1;
  request.policies = {Policy::kJoint};
  const PolicyResult joint = RunStudy(request).policies.at(0);
  EXPECT_TRUE(joint.slo_met);
  EXPECT_GT(joint.saving_pct, 5);
}

TEST(Study, TheControllersHoldAPowerLimitThatStaticBreaks) {
  StudyRequest request = Swinging(20, 20, 900, 1);
  request.policies = {Policy::kStatic};
  const double unlimited_w = 1000 * RunStudy(request).policies[0].facility_kwh * 4;
  const double limit_w = 0.75 * unlimited_w;
  request.site.power_limit_series_w.values = std::make_shared<std::vector<double>>(1, limit_w);
  request.policies = {Policy::kStatic, Policy::kUncoordinated, Policy::kJoint};
  const Study study = RunStudy(request);
  EXPECT_GE(study.policies[0].over_limit_s, 840);
  const PolicyResult& joint = study.policies[2];
  EXPECT_EQ(joint.over_limit_s, 0);
  EXPECT_LT(1000 * joint.facility_kwh * 4, 1.02 * limit_w);  // the last requests run past the quarter of an hour
  EXPECT_GT(study.policies[1].traffic_served, study.policies[0].traffic_served);
  EXPECT_GE(joint.traffic_served, study.policies[1].traffic_served);
}

TEST(Study, PoweringOffKeepsYesterdaysPeakInView) {
  StudyRequest request = Swinging(1, 1, 1, 0);
  request.workload.rates = {{0, 2}, {5400, 2}, {5460, 40}, {6600, 40}};
  request.policies = {Policy::kJointPowerOff};
  EXPECT_FALSE(RunStudy(request).policies[0].slo_met) << "no boot is as fast as this step";
  request.past = request.workload;
  request.past->rates.insert(request.past->rates.end(), {{6660, 0.1}, {86400, 0.1}});
  EXPECT_TRUE(RunStudy(request).policies[0].slo_met);
}

TEST(Study, JointMeetsTheTargetsOnASpikyRealDayAndAFivefoldStep) {
  REFERENCE_OR_SKIP(lengths, "control/data/traces/AzureLLMInferenceTrace_conv.csv");
  REFERENCE_OR_SKIP(folder, "cases/demand");
  for (const auto& [file, scale] : {std::pair("/large_day9.csv", "0.04"), {"/step.csv", "1"}}) {
    const json joint =
        test::RunJson({"simulate", folder + file, lengths, "--scale", scale, "--policy", "joint"})["policies"][0];
    EXPECT_EQ(joint["slo_met"], true) << file;
    EXPECT_GE(joint["saving_pct"], 10) << file;
  }
}

TEST(Study, JointThrottlesNoMoreThanStaticInAnyScenario) {
  StudyRequest request = Swinging(20, 20, 2400, 1);
  request.policies = {Policy::kStatic, Policy::kJoint};
  double static_throttled_s = 0;
  for (std::size_t scenario = 1; scenario < kScenarioNames.size(); ++scenario) {
    request.scenario = static_cast<Scenario>(scenario);
    const Study study = RunStudy(request);
    EXPECT_LE(study.policies[1].throttled_s, study.policies[0].throttled_s) << kScenarioNames[scenario];
    static_throttled_s += study.policies[0].throttled_s;
  }
  EXPECT_GT(static_throttled_s, 0) << "some scenario must be harsh enough to matter";
}

TEST(Study, TheThreadCountChangesNothing) {
  REFERENCE_OR_SKIP(trace, "control/data/traces/servegen_msmall_08h.csv");
  EXPECT_EQ(test::RunJson({"simulate", trace, "--threads", "1"}), test::RunJson({"simulate", trace, "--threads", "3"}));
}

TEST(Study, JointBeatsTheBestFixedSettingsOnTheConversationHour) {
  REFERENCE_OR_SKIP(trace, "control/data/traces/AzureLLMInferenceTrace_conv.csv");
  const json result = test::RunJson({"simulate", trace, "--scale", "4"});
  const json joint = PolicyNamed(result, "joint");
  EXPECT_EQ(joint["completed"], 4 * 19366);
  EXPECT_EQ(joint["slo_met"], true);
  EXPECT_EQ(joint["throttled_s"], 0);
  EXPECT_GE(joint["saving_pct"], 27);
  EXPECT_GE(joint["saving_pct"].get<double>() - PolicyNamed(result, "best_fixed")["saving_pct"].get<double>(), 3);
  const int fewer_servers = (PolicyNamed(result, "static")["peak_gpus"].get<int>() - 1) / 8;
  const json smaller = test::RunJson(
      {"simulate", trace, "--scale", "4", "--policy", "static", "--servers", std::to_string(fewer_servers)});
  EXPECT_EQ(smaller["policies"][0]["slo_met"], false);
}

TEST(Study, JointMeetsTheTargetsOnBurstyCodeAndTightTargets) {
  REFERENCE_OR_SKIP(folder, "control/data/traces");
  const std::string conversation = folder + "/AzureLLMInferenceTrace_conv.csv";
  for (std::vector<std::string> words : {std::vector<std::string>{folder + "/AzureLLMInferenceTrace_code.csv"},
                                         {conversation, "--ttft-p99", "1s", "--tpot-p99", "50ms"},
                                         {conversation, "--cooling", "liquid"}}) {
    words.insert(words.begin(), {"simulate", "--scale", "4", "--policy", "joint"});
    const json joint = test::RunJson(words)["policies"][0];
    EXPECT_EQ(joint["slo_met"], true) << words.back();
    EXPECT_GT(joint["saving_pct"], 18) << words.back();
  }
}

}  // namespace
}  // namespace gputriage::simulation
