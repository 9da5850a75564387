#pragma once

#include <string_view>

#include "model/records.h"
#include "stragglers/job_analysis.h"

namespace gputriage::diagnose {

bool RanOn(const Allocation& job, const JobTable& table, std::string_view host);

// Slurm's record of a traced job: by a job id in the trace's name, else the only GPU job on its host at that time.
const Allocation* FindRun(const stragglers::JobAnalysis& traced, const JobTable& table);
// Whether FindRun gives `job`, one of the table's. It seldom has to search the table.
bool IsTraceOf(const stragglers::JobAnalysis& traced, const Allocation& job, const JobTable& table);

}  // namespace gputriage::diagnose
