#pragma once

#include <optional>
#include <span>
#include <vector>

#include "diagnose/evidence.h"

namespace gputriage::diagnose {

// Says why each job whose output was given died, hung or slowed down. Gives no check where there is no output.
std::vector<Check> CheckJobOutputs(const Evidence& evidence, const ledger::Cluster& cluster,
                                   std::vector<Finding>& findings);

// The line that explains the rest, and the rank or host that it points to. Nothing for a job that did not fail.
std::optional<JobFailure> FirstCauseOf(const JobOutput& output);

// A lasting rise in the time that a step takes.
std::optional<SlowerSteps> FindSlowerSteps(std::span<const StepTime> steps);

}  // namespace gputriage::diagnose
