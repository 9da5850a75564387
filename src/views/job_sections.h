#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "diagnose/evidence.h"
#include "report/view.h"

namespace gputriage::views {

// Adds `jobs` and `job_totals` to the JSON, and the table of the worst.
void AddJobs(const diagnose::Evidence& evidence, const ledger::Books& books, report::View& view);

// The runs that the telemetry saw or that a fault killed, by the time that they lost and then by energy.
std::vector<std::uint32_t> WorstJobs(const ledger::Books& books);

// A row for each of `runs`.
report::Table UsageTable(const diagnose::Evidence& evidence, const ledger::Books& books,
                         const std::vector<std::uint32_t>& runs);
report::Array UsageObjects(const diagnose::Evidence& evidence, const ledger::Books& books,
                           const std::vector<std::uint32_t>& runs);

// "used 3.1 kWh and spent ...". What the telemetry lacks is said, not shown as zero.
std::string UsageWords(const ledger::GpuTime& time);

}  // namespace gputriage::views
