#pragma once

#include "energy/simulation/study_config.h"
#include "report/view.h"

namespace gputriage::views {

constexpr double kMeterTolerancePct = 10;

const std::string& NameOf(simulation::Policy policy);
// Null when it was not run.
const simulation::PolicyResult* FindPolicy(const simulation::Study& study, simulation::Policy policy);
// The one that spends least inside the targets and the limits, or else the one that serves most.
const simulation::PolicyResult& Winner(const simulation::Study& study, simulation::Objective objective);
// Of the baseline's facility energy; nothing unless both were run.
std::optional<double> JointSavingPct(const simulation::Study& study, simulation::Policy baseline);
// How far the simulation of today's fleet is above its meter.
std::optional<double> MeterErrorPct(const simulation::Study& study, const simulation::StudyConfig& config);

report::Object StudyData(const simulation::Study& study, const simulation::StudyConfig& config);
report::Table PolicyCsv(const simulation::Study& study);

}  // namespace gputriage::views
