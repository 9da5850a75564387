#pragma once

#include "stragglers/job_analysis.h"
#include "stragglers/operations/job_costs.h"

namespace gputriage::stragglers::operations {

// Fills in the step times, slowdowns, decompositions and shares. `job.workers` is in the model's order, with ranks.
// Leaves the slowdown unset when the ideal steps take no time.
void MeasureJob(const JobModel& model, const JobCosts& costs, JobAnalysis& job);

// The types by name. Sends and receives count together, as in the paper.
std::map<std::string, TypeSet> TypeFamilies(TypeSet present);

// The chosen workers become like their peers.
Scenario ReplaceWorkers(std::vector<int> workers, const JobCosts& costs);

}  // namespace gputriage::stragglers::operations
