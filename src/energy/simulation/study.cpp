#include "energy/simulation/study.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/parallel.h"
#include "energy/serving/arrivals.h"
#include "energy/simulation/best_fixed.h"

namespace gputriage::simulation {
namespace {

std::string Describe(const FixedFleet& fleet) {
  std::string text =
      fmt::format("{} x {} GPUs at {:.0f} MHz", fleet.instances, fleet.gpus_per_instance, fleet.clock_mhz);
  if (fleet.idle_clock_mhz && *fleet.idle_clock_mhz < fleet.clock_mhz)
    text += fmt::format(", {:.0f} when idle", *fleet.idle_clock_mhz);
  if (fleet.supply_c) text += fmt::format(", {:.3g} °C", *fleet.supply_c);
  return text;
}

std::vector<Policy> PoliciesOf(const StudyRequest& request) {
  const auto is_named = [&](Policy policy) { return std::ranges::count(request.policies, policy) > 0; };
  // The verdict on deploying rests on what the live loop can do.
  const bool needs_verdict = is_named(Policy::kJoint) && is_named(Policy::kAutoscale) &&
                             (is_named(Policy::kBestClock) || is_named(Policy::kBestFixed));
  std::vector<Policy> policies;
  for (std::size_t i = 0; i < kPolicyNames.size(); ++i) {
    const auto policy = static_cast<Policy>(i);
    const bool described = policy != Policy::kCurrent || request.current;
    const bool asked = is_named(policy) || (policy == Policy::kJointUnpaced && needs_verdict);
    if (asked && !described)
      throw UsageError("--policy current needs today's fleet, under [current] in the site file.");
    if (asked || (request.policies.empty() && described)) policies.push_back(policy);
  }
  return policies;
}

// A mistaken model: the controller takes the engine for faster and thriftier than it is.
serving::Profile ModelOf(const StudyRequest& request) {
  return request.profile.SlowerBy(1 / (1 + request.model_error), 1 / (1 + request.model_error));
}

// The mean demand of each forecast window.
std::vector<control::Demand> DemandOf(const serving::Workload& workload, std::uint64_t seed) {
  constexpr double kWindowS = control::DemandForecast::kWindowS;
  std::vector<control::Demand> windows(static_cast<std::size_t>(DurationS(workload) / kWindowS) + 1);
  for (serving::Arrivals arrivals(workload, seed); !arrivals.Done(); arrivals.Advance()) {
    control::Demand& window = windows.at(static_cast<std::size_t>(arrivals.Peek().arrival_s / kWindowS));
    window.prompt_tokens_per_s += arrivals.Peek().prompt_tokens / kWindowS;
    window.output_tokens_per_s += arrivals.Peek().output_tokens / kWindowS;
  }
  windows.pop_back();  // it is not whole
  return windows;
}

control::ControllerSettings ControllerOf(const StudyRequest& request, Policy policy, const FixedFleet& fleet) {
  const bool computes = policy == Policy::kComputeOnly || policy >= Policy::kUncoordinated;
  const bool powers_off = policy == Policy::kJointPowerOff;
  return {.targets = request.targets,
          .pool = {fleet.instances, fleet.gpus_per_instance},
          .fleet_gpus = fleet.Gpus(),
          .boot_s = request.boot_s,
          .sets_clocks = computes,
          .plans = powers_off || policy == Policy::kAutoscale,
          .sets_cooling = policy >= Policy::kCoolingOnly,
          .coordinated = policy >= Policy::kJoint,
          .parks = computes,
          .paces_prompts = policy != Policy::kJointUnpaced,
          .past = powers_off && request.past ? DemandOf(*request.past, request.seed) : std::vector<control::Demand>()};
}

// The smallest margin that meets the targets. The last one never lets an instance go while there is any load.
double TuneAutoscaler(const World& calm, Setup setup) {
  constexpr std::array kMargins = {0.9, 1.0, 1.1, 1.2, 1.3, 1.4, 1.5, 1.65, 1.8, 2.0, 2.3, 2.7, 3.2, 4.0, 6.0, 1e9};
  return *std::partition_point(kMargins.begin(), kMargins.end() - 1, [&](double margin) {
    setup.controller->autoscaler_margin = margin;
    return !Simulate(calm, setup).result.slo_met;
  });
}

Setup SetUp(const World& calm, const Traffic& traffic, const Sizing& sizing, double best_clock_mhz, Policy policy) {
  const StudyRequest& request = *calm.request;
  Setup setup{.policy = policy,
              .fleet = policy == Policy::kCurrent ? *request.current : sizing.fleet,
              .model = ModelOf(request)};
  if (policy == Policy::kBestClock) setup.fleet.clock_mhz = best_clock_mhz;
  if (policy == Policy::kBestFixed) setup.fleet = BestFixed(calm, traffic, sizing, best_clock_mhz);
  if (policy >= Policy::kAutoscale && policy != Policy::kCurrent)
    setup.controller = ControllerOf(request, policy, setup.fleet);
  if (policy == Policy::kAutoscale) setup.controller->autoscaler_margin = TuneAutoscaler(calm, setup);
  return setup;
}

// The policy keeps its tuning while the traffic grows or shrinks.
double TrafficServed(const World& world, const Setup& setup, bool complies) {
  constexpr int kHalvings = 7;
  StudyRequest request = *world.request;
  World scaled = world;
  scaled.request = &request;
  double served = complies ? 1 : 0;
  for (int halving = 1; halving <= kHalvings; ++halving) {
    const double tried = served + std::ldexp(1, -halving);
    request.workload.scale = world.request->workload.scale * tried;
    if (Simulate(scaled, setup).result.Complies()) served = tried;
  }
  return served;
}

std::string SettingOf(const Setup& setup) {
  if (!setup.controller || setup.policy == Policy::kCoolingOnly) return Describe(setup.fleet);
  if (!setup.controller->plans)
    return fmt::format("{} x {} GPUs, all on", setup.fleet.instances, setup.fleet.gpus_per_instance);
  const std::string most = fmt::format("up to {} GPUs", setup.controller->fleet_gpus);
  const auto margin = setup.controller->autoscaler_margin;
  return !margin         ? most
         : *margin > 100 ? Describe(setup.fleet) + ": no margin is safe"
                         : fmt::format("{}, margin {}", most, *margin);
}

double SavingPct(const PolicyResult& result, const PolicyResult& baseline) {
  return 100 * (1 - result.facility_kwh / baseline.facility_kwh);
}

// Each policy keeps its tuning while one assumption about the site changes. `setups` starts with static's.
void AddSensitivity(const World& world, const std::vector<Setup>& setups, Study& study) {
  const auto variations = plant::Variations(world.site);
  std::vector<PolicyResult> results(variations.size() * setups.size());
  ParallelFor(results.size(), [&](std::size_t i) {
    World changed = world;
    changed.site = variations[i / setups.size()].second;
    results[i] = Simulate(changed, setups[i % setups.size()]).result;
  });
  const std::size_t hidden = setups.size() - study.policies.size();
  for (std::size_t i = 0; i < variations.size(); ++i) {
    SensitivityCase& entry = study.sensitivity.emplace_back(SensitivityCase{variations[i].first});
    for (std::size_t j = 0; j < study.policies.size(); ++j) {
      PolicyResult& policy = study.policies[j];
      const double saving_pct = SavingPct(results[i * setups.size() + hidden + j], results[i * setups.size()]);
      entry.saving_pct.emplace_back(saving_pct);
      policy.saving_low_pct = std::min(policy.saving_low_pct.value_or(*policy.saving_pct), saving_pct);
      policy.saving_high_pct = std::max(policy.saving_high_pct.value_or(*policy.saving_pct), saving_pct);
    }
  }
}

void AddNotes(const StudyRequest& request, const Sizing& sizing, const std::vector<TrialOutcome>& outcomes,
              Study& study) {
  if (sizing.relaxed) {
    study.warnings.push_back(
        fmt::format("No fleet can meet the targets: some requests miss them, or do not fit, with an instance to "
                    "themselves. The baselines "
                    "are tuned for {:.3g} s and {:.3g} s instead.",
                    sizing.relaxed->ttft_p99_s, sizing.relaxed->tpot_p99_s));
  }
  if (request.past && std::ranges::count(study.policies, Policy::kJointPowerOff, &PolicyResult::policy) == 0)
    study.warnings.emplace_back("--past changes nothing here: only the policy joint_power_off uses it.");
  const TrialOutcome& slowest = *std::ranges::min_element(outcomes, std::less(), &TrialOutcome::lowest_busy_mhz);
  if (auto beyond = request.profile.LeavesMeasuredRange(slowest.lowest_busy_mhz, slowest.largest))
    study.warnings.push_back(std::move(*beyond));
  study.assumptions = {
      fmt::format("The engine runs {} with 2,048 tokens and 256 sequences an iteration. A server takes {} to start. "
                  "Hosts count in proportion to their GPUs in use.",
                  request.profile.name, FormatDuration(request.boot_s)),
      fmt::format("The controller's models of the engine and the plant are about {:.0f}% off, and it sees late, noisy "
                  "readings. The baselines are tuned in hindsight{}.",
                  100 * request.model_error, request.scenario == Scenario::kNone ? "" : ", without the scenario")};
}

}  // namespace

Study RunStudy(const StudyRequest& request) {
  const World calm{&request, request.profile, plant::Perturbed(request.site, request.model_error, request.seed)};
  World world = calm;
  world.scenario = request.scenario;
  const Traffic usual = CountTraffic(calm);
  if (usual.requests == 0) throw InputError("the traffic holds no request at this --scale.");
  const Traffic traffic = request.scenario == Scenario::kDoubledLoad ? CountTraffic(world) : usual;
  std::vector<Policy> policies = PoliciesOf(request);
  const Sizing sizing = SizeFleet(calm, usual);

  // Every saving is against static, so it runs whether or not it is shown.
  const bool shows_static = policies.front() == Policy::kStatic;
  if (!shows_static) policies.insert(policies.begin(), Policy::kStatic);
  std::vector<Setup> setups(policies.size());
  std::vector<TrialOutcome> outcomes(policies.size());
  const bool needs_best_clock =
      std::ranges::count(policies, Policy::kBestClock) + std::ranges::count(policies, Policy::kBestFixed) > 0;
  const double best_clock_mhz = needs_best_clock ? BestClockMhz(calm, usual, sizing) : 0;
  ParallelFor(policies.size(), [&](std::size_t i) {
    setups[i] = SetUp(calm, usual, sizing, best_clock_mhz, policies[i]);
    outcomes[i] = Simulate(world, setups[i]);
    PolicyResult& result = outcomes[i].result;
    if (world.site.HasLimit() && (i > 0 || shows_static))
      result.traffic_served = TrafficServed(world, setups[i], result.Complies());
  });

  Study study{.requests = traffic.requests,
              .prompt_tokens = traffic.prompt_tokens,
              .output_tokens = traffic.output_tokens,
              .duration_s = DurationS(request.workload),
              .gpu_lower_bound_kwh = GpuLowerBoundKwh(request.profile, traffic),
              .fleet = sizing.fleet,
              .smaller_fleets = sizing.smaller};
  for (std::size_t i = shows_static ? 0 : 1; i < policies.size(); ++i) {
    PolicyResult& result = study.policies.emplace_back(outcomes[i].result);
    result.setting = SettingOf(setups[i]);
    result.saving_pct = SavingPct(result, outcomes.front().result);
  }
  if (policies.back() == Policy::kCurrent)
    study.described_current_kwh =
        Simulate({&request, request.profile, request.site}, setups.back()).result.facility_kwh;
  if (request.sensitivity) AddSensitivity(world, setups, study);
  AddNotes(request, sizing, outcomes, study);
  return study;
}

}  // namespace gputriage::simulation
