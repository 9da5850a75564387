#pragma once

#include "energy/simulation/study_config.h"

namespace gputriage::views {

// Whether joint control is worth deploying, judged against the best that needs no controller.
struct Decision {
  std::string verdict;  // worth_a_trial, not_worth_it or cannot_tell
  std::string sentence;
  std::optional<std::string> rival;
  std::optional<double> saving_pct;  // of what the study minimises
  std::optional<double> yearly_saving_kwh;
  std::optional<double> yearly_saving_cost;
};

// Nothing under a fault scenario, or unless joint, autoscale and one of best_clock and best_fixed were run.
std::optional<Decision> Decide(const simulation::Study& study, const simulation::StudyConfig& config);

}  // namespace gputriage::views
