#pragma once

#include "report/value.h"
#include "stragglers/job_analysis.h"

namespace gputriage::views {

// The JSON keys of one job: its headline figures, and everything.
report::Object JobFigures(const stragglers::JobAnalysis& job);
report::Object JobData(const stragglers::JobAnalysis& job);
report::Object WorkerFigures(const stragglers::Worker& worker);

// The rank that was the slowest in the most steps, and in how many.
struct UsualSlowest {
  int rank = 0;
  std::size_t steps = 0;
};
std::optional<UsualSlowest> FindUsualSlowest(const stragglers::JobAnalysis& job);

}  // namespace gputriage::views
