#pragma once

#include <optional>
#include <vector>

#include "faults/analysis/study.h"
#include "ledger/books.h"
#include "stragglers/job_analysis.h"

namespace gputriage::diagnose {

// Sources whose times cannot be lined up, so that no figure may rest on both.
struct ClockDisagreements {
  bool jobs_and_telemetry = false;
  bool jobs_and_logs = false;
  bool logs_and_telemetry = false;
};

// All that was read about a cluster, and what the user said of it.
struct Evidence {
  telemetry::Fleet fleet;
  RunFacts facts;
  std::vector<stragglers::JobAnalysis> traced_jobs;
  FaultRecords records;
  faults::FaultStudy faults;
  ClockDisagreements clocks_disagree;
  bool is_complete = true;  // false: some of it could not be examined
  TimeWindow window;
  ledger::Prices prices;
  bool wants_postings = false;
  decltype(ledger::BookingOptions::cuts_of) cuts_of;
  std::optional<Scheduler> scheduler;  // unset: each node's own

  bool Empty() const { return fleet.empty() && facts.Empty() && traced_jobs.empty() && records.Empty(); }
};

}  // namespace gputriage::diagnose
