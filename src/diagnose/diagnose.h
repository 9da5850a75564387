#pragma once

#include <vector>

#include "faults/analysis/study.h"
#include "model/finding.h"
#include "stragglers/job_analysis.h"
#include "telemetry/digest.h"
#include "thermal/assessment.h"

namespace gputriage::diagnose {

struct Prices {
  std::optional<double> per_gpu_hour;
  std::optional<double> per_kwh;

  double Of(const Finding& finding) const;  // what is not priced counts as nothing
};

// Sources whose times could not be lined up. Nothing may be concluded from setting one against the other.
struct ClockDisagreements {
  bool jobs_and_telemetry = false;
  bool jobs_and_logs = false;
  bool logs_and_telemetry = false;
};

// All that was read about a cluster.
struct Evidence {
  telemetry::Fleet fleet;
  RunFacts facts;
  std::vector<stragglers::JobAnalysis> traced_jobs;
  FaultRecords records;
  faults::FaultStudy faults;
  Prices prices;
  ClockDisagreements clocks_disagree;

  bool Empty() const { return fleet.empty() && facts.Empty() && traced_jobs.empty() && records.Empty(); }
};

// A slow job's loss in the steps that were traced, and beyond them.
struct TracedLoss {
  std::string job;
  std::optional<double> traced_gpu_hours;
  std::optional<double> extrapolated_gpu_hours;
};

struct Diagnosis {
  std::vector<Finding> findings;  // worst first
  std::vector<Check> checks;
  std::vector<TracedLoss> traced_losses;
  std::vector<thermal::NodeAssessment> cooling;  // for each of the fleet's hosts
  bool conclusive = false;                       // some check ran, and no large part of a log is missing
};

// Runs every check that the evidence allows.
Diagnosis Diagnose(const Evidence& evidence);

}  // namespace gputriage::diagnose
