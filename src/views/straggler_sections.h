#pragma once

#include <span>
#include <vector>

#include "report/view.h"
#include "stragglers/job_analysis.h"

namespace gputriage::views {

// The slowest workers, and the slowdown by operation.
std::vector<report::Block> JobTables(const stragglers::JobAnalysis& job);
// The worker map and the steps.
std::vector<report::Block> JobCharts(const stragglers::JobAnalysis& job);

// A page section for each job, behind one picker.
std::vector<report::Section> TracedJobSections(std::span<const stragglers::JobAnalysis> jobs);

// The verdict, in a sentence or two each.
std::vector<std::string> JobVerdict(const stragglers::JobAnalysis& job);

}  // namespace gputriage::views
