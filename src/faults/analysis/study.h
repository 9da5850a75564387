#pragma once

#include "faults/analysis/job_blame.h"
#include "faults/analysis/job_statistics.h"
#include "faults/analysis/offenders.h"
#include "faults/analysis/propagation.h"
#include "faults/analysis/rates.h"

namespace gputriage::faults {

// What the kernel logs and job records show. It points into the records by position.
struct FaultStudy {
  Observation observation;
  bool has_timeless_messages = false;  // their errors cannot be told apart
  std::uint64_t undated_errors = 0;    // left out of the rates
  std::vector<Incident> incidents;
  Rates rates;
  std::vector<Month> months;
  GroupRates groups;
  std::vector<PropagationEdge> propagation;
  MemoryRecovery memory;
  std::vector<FaultyDevice> faulty_devices;
  JobStatistics jobs;
  std::vector<KilledJob> killed_jobs;
  bool clocks_disagree = false;  // those of the logs and the jobs, so that no job is set against an error
};

FaultStudy StudyFaults(const FaultRecords& records, const FaultOptions& options, bool clocks_disagree = false,
                       const HolderLookup& held = {});

}  // namespace gputriage::faults
