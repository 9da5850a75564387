#include "views/simulate_decision.h"

#include <fmt/core.h>

#include <cmath>

#include "base/text.h"
#include "views/simulate_data.h"

namespace gputriage::views {
namespace {

using simulation::Policy;
using simulation::PolicyResult;

// The live loop is held to the simulation no closer than this, so a smaller lead may not be there at all.
constexpr double kLeastLeadPct = 3;
constexpr double kDailyCycleS = 0.95 * kSecondsPerDay;
constexpr double kYearS = 365 * kSecondsPerDay;

const PolicyResult* BestWithoutController(const simulation::Study& study, simulation::Objective objective) {
  const PolicyResult* best = nullptr;
  for (const Policy policy : {Policy::kStatic, Policy::kBestClock, Policy::kBestFixed, Policy::kAutoscale}) {
    const PolicyResult* result = FindPolicy(study, policy);
    if (result == nullptr || !result->Complies()) continue;
    if (best == nullptr || result->Spent(objective) < best->Spent(objective)) best = result;
  }
  return best;
}

Decision Weigh(const simulation::Study& study, const PolicyResult& joint, const PolicyResult& rival,
               simulation::Objective objective) {
  const double lead_pct = 100 * (1 - joint.Spent(objective) / rival.Spent(objective));
  const std::string simple = fmt::format("{} ({})", NameOf(rival.policy), rival.setting);
  Decision decision{.rival = NameOf(rival.policy), .saving_pct = lead_pct};
  if (study.duration_s < kDailyCycleS) {
    decision.verdict = "cannot_tell";
    decision.sentence = fmt::format(
        "Cannot tell from {} of traffic; give a whole day, with its quiet hours. So far, joint_unpaced is {:.1f}% {} "
        "{}, the best without a controller.",
        FormatDuration(study.duration_s), std::abs(lead_pct), lead_pct < 0 ? "behind" : "ahead of", simple);
    return decision;
  }
  const double runs_a_year = kYearS / study.duration_s;
  decision.yearly_saving_kwh = runs_a_year * (rival.facility_kwh - joint.facility_kwh);
  decision.yearly_saving_cost = runs_a_year * (rival.cost - joint.cost);
  if (lead_pct < kLeastLeadPct) {
    decision.verdict = "not_worth_it";
    decision.sentence =
        fmt::format("No: {} needs no controller, and joint_unpaced does not beat it by {:g}%.", simple, kLeastLeadPct);
    return decision;
  }
  decision.verdict = "worth_a_trial";
  decision.sentence = fmt::format(
      "Worth a trial: joint_unpaced, which is what control runs, is {:.1f}% ahead of {}, the best without a "
      "controller. A year like this would save {} kWh and a cost of {}. Let gputriage control advise first.",
      lead_pct, simple, WithThousands(*decision.yearly_saving_kwh), WithThousands(*decision.yearly_saving_cost));
  return decision;
}

}  // namespace

std::optional<Decision> Decide(const simulation::Study& study, const simulation::StudyConfig& config) {
  const PolicyResult* joint = FindPolicy(study, Policy::kJointUnpaced);
  if (joint == nullptr ||
      (FindPolicy(study, Policy::kBestClock) == nullptr && FindPolicy(study, Policy::kBestFixed) == nullptr) ||
      FindPolicy(study, Policy::kAutoscale) == nullptr || config.request.scenario != simulation::Scenario::kNone) {
    return std::nullopt;
  }
  if (std::abs(MeterErrorPct(study, config).value_or(0)) > kMeterTolerancePct)
    return Decision{"cannot_tell", "Cannot tell while the model disagrees with the meter."};
  const PolicyResult* rival = BestWithoutController(study, config.request.objective);
  if (rival == nullptr)
    return Decision{"cannot_tell",
                    fmt::format("Cannot tell: every policy without a controller misses a target or a "
                                "limit, {}.",
                                joint->Complies() ? "though joint_unpaced does not" : "and so does joint_unpaced")};
  if (rival->Spent(config.request.objective) <= 0)
    return Decision{"cannot_tell", "Cannot tell: no policy without a controller gives a fair baseline."};
  if (!joint->slo_met)
    return Decision{"not_worth_it",
                    "No: on this traffic joint_unpaced, which is what control runs, misses the latency targets."};
  if (!joint->Complies()) return Decision{"not_worth_it", "No: on this traffic joint_unpaced breaks the site's limit."};
  return Weigh(study, *joint, *rival, config.request.objective);
}

}  // namespace gputriage::views
