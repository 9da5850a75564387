#pragma once

#include <string>
#include <vector>

#include "diagnose/jobs/story.h"
#include "diagnose/jobs/usage.h"
#include "report/view.h"

namespace gputriage::views {

using JobUsages = std::vector<diagnose::JobUsage>;  // one for each run in the job table

// Adds `jobs` and `job_totals` to the JSON, and the table of the worst.
void AddJobs(const diagnose::Evidence& evidence, const JobUsages& usage, report::View& view);

// A row for each of `runs`.
report::Table UsageTable(const diagnose::Evidence& evidence, const JobUsages& usage,
                         const std::vector<std::size_t>& runs);
report::Array UsageObjects(const diagnose::Evidence& evidence, const JobUsages& usage,
                           const std::vector<std::size_t>& runs);

// "used 3.1 kWh and spent ...". What the telemetry lacks is said, not shown as zero.
std::string UsageWords(const diagnose::GpuTime& time);

}  // namespace gputriage::views
