#pragma once

#include <map>
#include <vector>

#include "faults/analysis/exposure.h"
#include "faults/analysis/incidents.h"

namespace gputriage::faults {

// Errors, or incidents, that fall inside the observation.
struct Tally {
  std::uint64_t count = 0;
  std::uint64_t on_worst_gpu = 0;
};

struct CodeTally {
  std::uint64_t messages = 0;
  std::uint64_t errors = 0;  // with or without a usable time
  std::size_t devices = 0;
  Tally rated;
  // From an error's first line to its last, capped at a day.
  std::optional<double> mean_persistence_s, median_persistence_s, p95_persistence_s, max_persistence_s;
};

// The counts of the fleet, or of a part of it or of its time.
struct Rates {
  std::string name;
  Exposure exposure;
  Tally failures;  // incidents that began in hardware
  Tally failure_errors;
  std::map<Category, Tally> by_category;            // follow-on codes left out
  std::map<Category, Tally> incidents_by_category;  // by first cause; the same keys
  std::map<Code, CodeTally> by_code;
};

Rates CountFleet(const std::vector<GpuError>& errors, const std::vector<Incident>& incidents,
                 const Observation& observation);

struct Month {
  std::string name;   // "2026-03"
  Exposure exposure;  // unset when under a day of the month was observed
  std::uint64_t failures = 0;
  std::uint64_t failure_errors = 0;
};
std::vector<Month> CountByMonth(const std::vector<GpuError>& errors, const std::vector<Incident>& incidents,
                                const Observation& observation, const FaultRecords& records,
                                const FaultOptions& options);

struct GroupRates {
  std::vector<std::string> columns;
  std::vector<Rates> groups;  // the one with the most GPU-hours first; empty unless there are two or more
};
GroupRates CountByGroup(const std::vector<GpuError>& errors, const std::vector<Incident>& incidents,
                        const Observation& observation, const FaultRecords& records, const FaultOptions& options);

}  // namespace gputriage::faults
