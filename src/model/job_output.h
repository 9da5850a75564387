#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/gpu_identity.h"
#include "model/interval.h"

namespace gputriage {

// A line that may decide why a job ended. Secrets in it are masked.
struct OutputLine {
  std::uint64_t number = 0;
  std::string text;
  std::string host;         // where the line names the one that printed it
  std::optional<int> rank;  // the global one
};

// The lines of one row of OutputSignatures().
struct OutputError {
  std::size_t signature = 0;
  OutputLine first;
  std::map<std::string, std::size_t> hosts;  // that printed it or that it names as the peer, with how often
};

// One rank's complaint of PyTorch's watchdog.
struct CollectiveTimeout {
  OutputLine line;
  std::string group;  // empty for the default group, or where the line does not say
  int rank_in_group = 0;
  std::optional<std::int64_t> sequence;
  std::string operation;
  double waited_s = 0;
};

struct StepTime {
  std::int64_t step = 0;
  double duration_s = 0;  // the mean since the line before
};

struct RankSeat {
  std::string host;
  GpuIdentity gpu;
};

// What a job's own output says. Errors that training survived are left out.
struct JobOutput {
  std::string file;
  std::string job_id;               // from the file's name, or else from Slurm's lines
  std::vector<OutputError> errors;  // by first line
  std::vector<CollectiveTimeout> timeouts;
  std::vector<StepTime> steps;
  int world_size = 0;  // that of the largest communicator
  std::map<int, RankSeat> seats;
};

}  // namespace gputriage
