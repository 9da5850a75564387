#include "views/simulate_data.h"

#include <algorithm>
#include <tuple>

namespace gputriage::views {
namespace {

using report::Array;
using report::Object;
using simulation::Policy;
using simulation::PolicyResult;
using simulation::Study;

Object PolicyData(const PolicyResult& result) {
  return {{"name", NameOf(result.policy)},
          {"setting", result.setting},
          {"peak_gpus", result.peak_gpus},
          {"mean_gpus", result.mean_gpus},
          {"facility_kwh", result.facility_kwh},
          {"gpu_kwh", result.gpu_kwh},
          {"server_rest_kwh", result.host_kwh},
          {"server_fan_kwh", result.server_fan_kwh},
          {"cooling_kwh", result.cooling_kwh},
          {"loss_kwh", result.loss_kwh},
          {"co2_kg", result.co2_kg},
          {"cost", result.cost},
          {"saving_pct", result.saving_pct},
          {"saving_low_pct", result.saving_low_pct},
          {"saving_high_pct", result.saving_high_pct},
          {"slo_met", result.slo_met},
          {"slo_met_share", result.attainment},
          {"ttft_p50_s", result.ttft_p50_s},
          {"ttft_p99_s", result.ttft_p99_s},
          {"tpot_p50_s", result.tpot_p50_s},
          {"tpot_p99_s", result.tpot_p99_s},
          {"itl_p99_s", result.itl_p99_s},
          {"completed", result.completed},
          {"rejected", result.rejected},
          {"max_gpu_temp_c", result.max_gpu_temp_c},
          {"throttled_s", result.throttled_s},
          {"over_limit_s", result.over_limit_s},
          {"traffic_served_ratio", result.traffic_served}};
}

Object FleetData(const simulation::FixedFleet& fleet) {
  return {
      {"instances", fleet.instances}, {"gpus_per_instance", fleet.gpus_per_instance}, {"clock_mhz", fleet.clock_mhz}};
}

Array SmallerFleetsData(const Study& study) {
  Array data;
  for (const simulation::SmallerFleet& smaller : study.smaller_fleets) {
    Object row = FleetData(smaller.fleet);
    row.insert(row.end(), {{"ttft_p99_s", smaller.ttft_p99_s}, {"tpot_p99_s", smaller.tpot_p99_s}});
    data.emplace_back(std::move(row));
  }
  return data;
}

Array SensitivityData(const Study& study) {
  Array data;
  for (const simulation::SensitivityCase& variation : study.sensitivity) {
    Object savings;
    for (std::size_t i = 0; i < study.policies.size(); ++i)
      savings.push_back({NameOf(study.policies[i].policy), variation.saving_pct.at(i)});
    data.emplace_back(Object{{"change", variation.change}, {"saving_pct", std::move(savings)}});
  }
  return data;
}

}  // namespace

const std::string& NameOf(Policy policy) { return simulation::kPolicyNames[static_cast<std::size_t>(policy)]; }

const PolicyResult* FindPolicy(const Study& study, Policy policy) {
  const auto found = std::ranges::find(study.policies, policy, &PolicyResult::policy);
  return found == study.policies.end() ? nullptr : &*found;
}

const PolicyResult& Winner(const Study& study, simulation::Objective objective) {
  const PolicyResult& best = *std::ranges::min_element(study.policies, {}, [&](const PolicyResult& result) {
    return result.Complies()
               ? std::tuple(0, 0.0, result.Spent(objective))
               : std::tuple(1, -result.traffic_served.value_or(result.attainment), result.Spent(objective));
  });
  // Where a layer finds nothing to do, several policies are the same one.
  constexpr double kSame = 1.001;
  const PolicyResult* joint = FindPolicy(study, Policy::kJoint);
  const bool is_joint_too = joint != nullptr && best.policy >= Policy::kComputeOnly &&
                            best.policy != Policy::kCurrent && joint->Complies() &&
                            joint->Spent(objective) <= kSame * best.Spent(objective);
  return is_joint_too ? *joint : best;
}

std::optional<double> JointSavingPct(const Study& study, Policy baseline) {
  const PolicyResult* joint = FindPolicy(study, Policy::kJoint);
  const PolicyResult* other = FindPolicy(study, baseline);
  if (joint == nullptr || other == nullptr) return std::nullopt;
  return 100 * (1 - joint->facility_kwh / other->facility_kwh);
}

std::optional<double> MeterErrorPct(const Study& study, const simulation::StudyConfig& config) {
  if (!study.described_current_kwh || !config.metered_kwh) return std::nullopt;
  return 100 * (*study.described_current_kwh / *config.metered_kwh - 1);
}

Object StudyData(const Study& study, const simulation::StudyConfig& config) {
  const simulation::StudyRequest& request = config.request;
  Array policies;
  Object against;
  for (const PolicyResult& result : study.policies) {
    policies.emplace_back(PolicyData(result));
    if (result.policy != Policy::kJoint)
      against.push_back({NameOf(result.policy), JointSavingPct(study, result.policy)});
  }
  return {{"basis", "simulated"},
          {"requests", study.requests},
          {"prompt_tokens", study.prompt_tokens},
          {"output_tokens", study.output_tokens},
          {"duration_s", study.duration_s},
          {"scale", request.workload.scale},
          {"targets", Object{{"ttft_p99_s", request.targets.ttft_p99_s}, {"tpot_p99_s", request.targets.tpot_p99_s}}},
          {"profile", request.profile.name},
          {"cooling", request.site.liquid ? "liquid" : "air"},
          {"scenario", simulation::kScenarioNames[static_cast<std::size_t>(request.scenario)]},
          {"objective", simulation::kObjectiveNames[static_cast<std::size_t>(request.objective)]},
          {"seed", request.seed},
          {"gpu_lower_bound_kwh", study.gpu_lower_bound_kwh},
          {"fleet", FleetData(study.fleet)},
          {"smaller_fleets", SmallerFleetsData(study)},
          {"policies", std::move(policies)},
          {"winner", NameOf(Winner(study, request.objective).policy)},
          {"joint_saving_pct", std::move(against)},
          {"metered_kwh", config.metered_kwh},
          {"meter_error_pct", MeterErrorPct(study, config)},
          {"sensitivity", SensitivityData(study)}};
}

report::Table PolicyCsv(const Study& study) {
  std::vector<Object> rows;
  rows.reserve(study.policies.size());
  for (const PolicyResult& result : study.policies) rows.push_back(PolicyData(result));
  return report::TableOfObjects(PolicyData({}), rows);
}

}  // namespace gputriage::views
