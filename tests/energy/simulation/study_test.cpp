#include <gmock/gmock.h>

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
  request.policies = {Policy::kStatic, Policy::kJoint};
  const Study study = RunStudy(request);
  const PolicyResult& joint = study.policies.at(1);
  EXPECT_TRUE(joint.slo_met);
  EXPECT_EQ(joint.completed, study.requests);
  EXPECT_LT(joint.mean_gpus, 0.9 * study.policies[0].peak_gpus);
  EXPECT_GT(joint.gpu_kwh, study.gpu_lower_bound_kwh);
  EXPECT_NEAR(joint.gpu_kwh + joint.host_kwh + joint.server_fan_kwh + joint.cooling_kwh + joint.loss_kwh,
              joint.facility_kwh, 1e-6);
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

TEST(Study, JointBeatsTheBestClockOnTheConversationHour) {
  REFERENCE_OR_SKIP(trace, "control/data/traces/AzureLLMInferenceTrace_conv.csv");
  const json result = test::RunJson({"simulate", trace, "--scale", "4"});
  const json joint = PolicyNamed(result, "joint");
  EXPECT_EQ(joint["completed"], 4 * 19366);
  EXPECT_EQ(joint["slo_met"], true);
  EXPECT_EQ(joint["throttled_s"], 0);
  EXPECT_GE(joint["saving_pct"], 15);
  EXPECT_GE(joint["saving_pct"].get<double>() - PolicyNamed(result, "best_clock")["saving_pct"].get<double>(), 3);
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
    EXPECT_GT(joint["saving_pct"], 0) << words.back();
  }
}

}  // namespace
}  // namespace gputriage::simulation
