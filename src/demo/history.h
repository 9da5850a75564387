#pragma once

#include <string>
#include <vector>

#include "demo/scenario.h"

namespace gputriage::demo {

inline constexpr double kHistoryStartS = -28 * kSecondsPerDay;

// One run of a job, as Slurm's accounting has it.
struct Run {
  int id = 0;
  std::string name;
  std::vector<std::string> hosts;
  int gpus_per_node = 8;
  double submit_s = 0;
  Period period;
  std::string state = "COMPLETED";
  bool requeued = false;  // the second run of the job that has the same submit time
};

struct GpuError {
  std::string host;
  int slot = 0;  // the GPU's index when the node has all of them
  double time_s = 0;
  int xid = 0;
};

// The node boots just before the end, if there is one.
struct Downtime {
  std::string host;
  Period period;
  std::string state;
  std::string reason;
  bool is_open = false;  // it outlasts the records
};

// The weeks that end with the telemetry. Times before the scenario's start are negative.
struct History {
  std::vector<Run> runs;            // by start
  std::vector<GpuError> errors;     // by time
  std::vector<Downtime> downtimes;  // by start
};

History SimulateHistory(const Scenario& scenario);

}  // namespace gputriage::demo
