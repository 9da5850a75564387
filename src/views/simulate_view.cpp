#include "views/simulate_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "views/simulate_data.h"
#include "views/simulate_decision.h"
#include "views/simulate_sections.h"

namespace gputriage::views {
namespace {

using simulation::Policy;
using simulation::PolicyResult;
using simulation::Study;
using simulation::StudyConfig;
using simulation::StudyRequest;

constexpr double kPlausibleSavingPct = 35;
constexpr int kFewInstances = 3;
constexpr double kMostTrafficTried = 1.99;  // the search ends just short of twice the traffic

std::string Latencies(double ttft_s, double tpot_s) {
  // Requests of one token have no time per token.
  if (std::isnan(tpot_s)) return fmt::format("TTFT {:.2f} s", ttft_s);
  return fmt::format("TTFT {:.2f} s, TPOT {:.0f} ms", ttft_s, 1000 * tpot_s);
}

std::string FleetText(const simulation::FixedFleet& fleet) {
  return fmt::format("{} x {}", fleet.instances, Count(fleet.gpus_per_instance, "GPU"));
}

std::string LessOrMore(double saving_pct) {
  if (std::abs(saving_pct) < 0.005) return "no less";
  return fmt::format("{:.{}f}% {}", std::abs(saving_pct), std::abs(saving_pct) < 1 ? 2 : 1,
                     saving_pct < 0 ? "more" : "less");
}

// A policy that fails gives no saving at equal service, so where all fail there is no winner.
std::string NoWinnerSentence(const Study& study, const PolicyResult& nearest) {
  return fmt::format("Simulated: no policy {}. The nearest is {}, which uses {} kWh at the facility meter.",
                     std::ranges::any_of(study.policies, &PolicyResult::over_limit_s)
                         ? "serves this traffic inside both the latency targets and the site's limit"
                         : "meets the latency targets",
                     NameOf(nearest.policy), WithThousands(nearest.facility_kwh, 1));
}

std::string EnergySentence(const Study& study, const PolicyResult& result, simulation::Objective objective) {
  const bool has_rivals = study.policies.size() > 1;
  if (has_rivals && !result.Complies()) return NoWinnerSentence(study, result);
  const std::string measure = objective == simulation::Objective::kEnergy
                                  ? ""
                                  : " on " + simulation::kObjectiveNames[static_cast<std::size_t>(objective)];
  const std::string verdict = !result.slo_met      ? "misses the latency targets, and "
                              : !result.Complies() ? "breaks the site's limit, and "
                              : has_rivals         ? fmt::format("wins{}. It ", measure)
                                                   : "";
  std::string text = fmt::format("Simulated: {} {}uses {} kWh at the facility meter", NameOf(result.policy), verdict,
                                 WithThousands(result.facility_kwh, 1));
  if (result.saving_pct && result.policy != Policy::kStatic) {
    text += fmt::format(", {} than a static fleet of {}", LessOrMore(*result.saving_pct), FleetText(study.fleet));
    if (result.saving_low_pct && result.saving_high_pct)
      text += fmt::format(" (a saving of {:.1f} to {:.1f}% as the assumptions vary)", *result.saving_low_pct,
                          *result.saving_high_pct);
  }
  return text + ".";
}

std::string FootprintSentence(const Study& study, const PolicyResult& result) {
  std::string text = fmt::format("That is {} kg of CO2 and a cost of {}", WithThousands(result.co2_kg, 1),
                                 WithThousands(result.cost, 2));
  if (const PolicyResult* baseline = FindPolicy(study, Policy::kStatic); baseline != nullptr && baseline != &result)
    text += fmt::format(", against {} kg and {}", WithThousands(baseline->co2_kg, 1), WithThousands(baseline->cost, 2));
  return text + fmt::format(", for {} in {}.", Count(study.requests, "request"), FormatDuration(study.duration_s));
}

std::string ServiceSentence(const Study& study, const PolicyResult& result, const serving::LatencyTargets& targets) {
  const std::string finished =
      result.completed >= study.requests
          ? "every request finishes"
          : fmt::format("{} left unserved", Count(study.requests - result.completed, "request is", "requests are"));
  return fmt::format("At p99, {} (targets: {:g} s, {:g} ms); {}. The hottest GPU reaches {:.0f} °C, {}.",
                     Latencies(result.ttft_p99_s, result.tpot_p99_s), targets.ttft_p99_s, 1000 * targets.tpot_p99_s,
                     finished, result.max_gpu_temp_c,
                     result.throttled_s > 0
                         ? fmt::format("with {} GPU-seconds of throttling", WithThousands(result.throttled_s))
                         : "and none throttles");
}

std::string RivalsSentence(const Study& study) {
  std::vector<std::string> parts;
  const auto against = [&](Policy policy, std::string_view what) {
    const auto saving_pct = JointSavingPct(study, policy);
    if (!saving_pct) return std::string();
    return fmt::format("{} than {}{}", LessOrMore(*saving_pct), what,
                       FindPolicy(study, policy)->Complies() ? "" : " (which misses a target or a limit)");
  };
  parts = {against(Policy::kCurrent, "today's fleet"),
           FindPolicy(study, Policy::kBestFixed) != nullptr ? against(Policy::kBestFixed, "the best fixed settings")
                                                            : against(Policy::kBestClock, "the best single clock"),
           against(Policy::kAutoscale, "an autoscaler")};
  std::erase(parts, "");
  std::string text = parts.empty() ? "" : fmt::format("Joint control uses {}. ", Join(parts, ", "));
  const std::string coordination = against(Policy::kUncoordinated, "the same controllers working apart");
  if (!coordination.empty()) text += fmt::format("Coordination itself: it uses {}.", coordination);
  return std::string(Trim(text));
}

// What stands against the winner, or against joint where it lost.
std::string CaveatSentence(const Study& study, const PolicyResult& winner) {
  const PolicyResult* joint = FindPolicy(study, Policy::kJoint);
  if (joint == nullptr || joint == &winner) return "";
  std::string text;
  if (winner.policy == Policy::kJointPowerOff || winner.policy == Policy::kAutoscale)
    text = "It powers servers off, so a spike that comes faster than a boot would miss the targets. ";
  return text + fmt::format("With every server on, joint {}uses {} than static.",
                            joint->Complies() ? "" : "misses a target or a limit, and ",
                            LessOrMore(joint->saving_pct.value_or(0)));
}

std::string LimitSentence(const Study& study) {
  std::vector<std::string> parts;
  for (const Policy policy : {Policy::kJoint, Policy::kUncoordinated, Policy::kBestFixed, Policy::kStatic}) {
    const PolicyResult* result = FindPolicy(study, policy);
    if (result != nullptr && result->traffic_served)
      parts.push_back(fmt::format("{}{:.0f}% under {}", result->traffic_served > kMostTrafficTried ? "at least " : "",
                                  100 * *result->traffic_served, NameOf(policy)));
  }
  if (parts.empty()) return "";
  return fmt::format("The most of this traffic that stays inside the targets and the site's limit is {}.",
                     Join(parts, ", "));
}

std::string BoundsSentence(const Study& study, const PolicyResult& result) {
  std::string text;
  if (!study.smaller_fleets.empty()) {
    const auto& closest =
        *std::ranges::max_element(study.smaller_fleets, {}, [](const simulation::SmallerFleet& smaller) {
          return std::pair(smaller.fleet.instances * smaller.fleet.gpus_per_instance, -smaller.ttft_p99_s);
        });
    text = fmt::format("The static fleet cannot shrink: {} miss the targets ({}). ", FleetText(closest.fleet),
                       Latencies(closest.ttft_p99_s, closest.tpot_p99_s));
  }
  return text +
         fmt::format("The GPUs use {} kWh under {}; no policy could use under {} kWh, even with latency ignored.",
                     WithThousands(result.gpu_kwh, 1), NameOf(result.policy),
                     WithThousands(study.gpu_lower_bound_kwh, 1));
}

std::string LargeSavingWarning(const Study& study, const StudyRequest& request, const PolicyResult& result) {
  std::vector<std::string> causes;
  if (!result.slo_met) causes.emplace_back("It misses the targets, so it is no saving at equal service.");
  if (request.servers)
    causes.emplace_back(
        "--servers fixed the fleet, which may be larger than the traffic needs; leave it out to size the fleet.");
  if (study.fleet.instances <= kFewInstances)
    causes.push_back(fmt::format("With only {}, static is rounded up far past the load; try a larger --scale.",
                                 Count(study.fleet.instances, "instance")));
  if (result.mean_gpus < 0.9 * result.peak_gpus ||
      result.peak_gpus < study.fleet.instances * study.fleet.gpus_per_instance) {
    causes.push_back(fmt::format(
        "Static keeps {} on for the peak, and this policy {:.0f} on average, so autoscale is the fairer baseline.",
        Count(static_cast<std::size_t>(study.fleet.instances) * study.fleet.gpus_per_instance, "GPU"),
        result.mean_gpus));
  }
  if (const PolicyResult* fixed = FindPolicy(study, Policy::kBestClock);
      fixed != nullptr && fixed->saving_pct > kPlausibleSavingPct / 2)
    causes.push_back(fmt::format("One lower clock alone saves {:.1f}%: the targets leave static much slack.",
                                 fixed->saving_pct.value_or(0)));
  if (causes.empty())
    causes.emplace_back(
        "None of the usual causes explains it: check the profile and the site file before you believe it.");
  return fmt::format("The {:.1f}% that {} saves is more than the 15 to 30% to expect against a well-sized fleet. {}",
                     result.saving_pct.value_or(0), NameOf(result.policy), Join(causes, " "));
}

// Most of a large saving against today's fleet usually needs no controller.
void WarnOfOversizedFleet(const Study& study, report::View& view) {
  const PolicyResult* current = FindPolicy(study, Policy::kCurrent);
  if (current == nullptr || !current->saving_pct || !(JointSavingPct(study, Policy::kCurrent) > kPlausibleSavingPct))
    return;
  if (*current->saving_pct >= 0) return;
  view.provenance.warnings.push_back(
      fmt::format("Today's fleet has {}. A static fleet of {}, with no controller and no room for growth or failures, "
                  "already uses {}.",
                  Count(current->peak_gpus, "GPU"), FleetText(study.fleet),
                  LessOrMore(100 - 100 / (1 - *current->saving_pct / 100))));
}

void AddMissing(const std::vector<std::string>& notes, std::vector<std::string>& to) {
  for (const std::string& note : notes) {
    if (std::ranges::find(to, note) == to.end()) to.push_back(note);
  }
}

void CheckAgainstMeter(const Study& study, const StudyConfig& config, report::View& view) {
  const auto error_pct = MeterErrorPct(study, config);
  if (!error_pct) {
    view.checks.push_back({"meter", CheckStatus::kNotChecked,
                           "needs the policy current, and metered_kwh under [current] in the site file"});
    return;
  }
  const bool agrees = std::abs(*error_pct) <= kMeterTolerancePct;
  const std::string detail = fmt::format("{} than the metered {} kWh", LessOrMore(-*error_pct),
                                         WithThousands(config.metered_kwh.value_or(0), 1));
  view.checks.push_back({"meter", agrees ? CheckStatus::kPassed : CheckStatus::kFound, detail});
  view.answer.insert(
      view.answer.begin() + 2,
      fmt::format(
          "Simulated on the site exactly as described, today's fleet uses {}.{}", detail,
          agrees ? "" : " Do not rely on these figures until the profile and the site file bring the two within 10%."));
}

void AddDecision(const std::optional<Decision>& decision, report::View& view) {
  if (!decision) {
    view.data.push_back({"decision", report::Value()});
    return;
  }
  view.answer.insert(view.answer.begin() + 2, "Worth deploying? " + decision->sentence);
  view.data.push_back({"decision", report::Object{{"verdict", decision->verdict},
                                                  {"reason", decision->sentence},
                                                  {"rival", decision->rival},
                                                  {"saving_pct", decision->saving_pct},
                                                  {"kwh_per_year", decision->yearly_saving_kwh},
                                                  {"cost_per_year", decision->yearly_saving_cost}}});
}

}  // namespace

report::View SimulateView(const Study& study, const StudyConfig& config) {
  const StudyRequest& request = config.request;
  const PolicyResult& headline = Winner(study, request.objective);
  report::View view{.command = "simulate",
                    .title = "Simulated control of compute and cooling",
                    .answer = {EnergySentence(study, headline, request.objective), FootprintSentence(study, headline),
                               ServiceSentence(study, headline, request.targets), LimitSentence(study)},
                    .sections = StudySections(study, request.targets),
                    .csv = PolicyCsv(study),
                    .data = StudyData(study, config),
                    .provenance = {.warnings = study.warnings, .assumptions = study.assumptions}};
  if (headline.Complies())
    view.answer.insert(view.answer.end(),
                       {CaveatSentence(study, headline), RivalsSentence(study), BoundsSentence(study, headline)});
  std::erase(view.answer, "");
  AddMissing(plant::DescribeAssumptions(request.site), view.provenance.assumptions);
  AddMissing(request.site.warnings, view.provenance.warnings);
  CheckAgainstMeter(study, config, view);
  AddDecision(Decide(study, config), view);
  WarnOfOversizedFleet(study, view);
  if (request.scenario != simulation::Scenario::kNone)
    view.answer[0] +=
        fmt::format(" The scenario is {}.", simulation::kScenarioNames[static_cast<std::size_t>(request.scenario)]);
  const PolicyResult& largest = headline.saving_pct > kPlausibleSavingPct
                                    ? headline
                                    : *std::ranges::max_element(study.policies, {}, &PolicyResult::saving_pct);
  if (largest.saving_pct > kPlausibleSavingPct)
    view.provenance.warnings.push_back(LargeSavingWarning(study, request, largest));
  return view;
}

}  // namespace gputriage::views
