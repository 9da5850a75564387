#pragma once

#include <string>
#include <vector>

#include "diagnose/diagnose.h"
#include "diagnose/jobs/suspects.h"

namespace gputriage::diagnose {

struct JobFault {
  std::size_t incident = 0;
  bool killed = false;  // otherwise it only happened on one of the job's nodes while it ran
};

// What the evidence holds about one job. It points into the evidence.
struct JobStory {
  std::string id;
  std::vector<std::uint32_t> runs;  // in the job table, by start; empty for a job without a record
  const stragglers::JobAnalysis* trace = nullptr;
  const JobOutput* output = nullptr;
  std::vector<JobFault> faults;
  std::vector<Suspect> suspects;  // of its last run, and only where no trace gives a verdict
};

// By sacct's id, a trace's name or an output's id. It has no runs, trace or output where there is no such job.
JobStory FindJob(const Evidence& evidence, const std::string& id);

// The same, but throws UsageError, with the nearest id, where there is no such job.
JobStory RequireJob(const Evidence& evidence, const std::string& id);

void AddSuspects(const Evidence& evidence, const ledger::Cluster& cluster, JobStory& story);

// It names the job, or is about one of its nodes while it ran.
bool Concerns(const Finding& finding, const Evidence& evidence, const JobStory& story);

// Keeps the findings that concern the job. Nothing is concluded about a job that no telemetry or trace covers.
void NarrowToJob(const Evidence& evidence, const JobStory& story, Diagnosis& diagnosis);

}  // namespace gputriage::diagnose
