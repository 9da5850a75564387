#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "stragglers/operations/step_graph.h"

namespace gputriage::stragglers::operations {

// Seconds for each operation of each step.
using StepCosts = std::vector<std::vector<double>>;

struct StepModel {
  std::int64_t number = 0;
  double start_s = 0;
  double actual_s = 0;
  std::vector<const Schedule*> schedules;  // by DP rank
  std::vector<std::size_t> bases;          // each DP rank's first operation
  std::vector<const Operation*> rows;      // by operation
  const StepGraph* graph = nullptr;
};

// The steps of a trace that can be replayed. Points into the trace and into itself.
struct JobModel {
  JobModel(const OperationTrace& trace, const JobShape& job_shape);
  JobModel(const JobModel&) = delete;
  JobModel& operator=(const JobModel&) = delete;

  JobShape shape;
  std::vector<StepModel> steps;
  StepCosts costs;                              // durations, less the time spent waiting for peers
  std::map<std::int64_t, std::string> dropped;  // steps, each with its reason
  std::set<Schedule> schedules;
  std::map<std::vector<const Schedule*>, StepGraph> graphs;
};

// The untraced time before each operation.
StepCosts LaunchDelays(const JobModel& model);

}  // namespace gputriage::stragglers::operations
