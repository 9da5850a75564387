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
  std::string file;
  std::uint64_t number = 0;
  std::string text;
  std::string host;         // where the line names the one that printed it
  std::optional<int> rank;  // the global one
  std::optional<TimeNs> time;
};

// The lines of one row of OutputSignatures() in one file.
struct OutputError {
  std::size_t signature = 0;
  OutputLine first;
  std::map<std::string, std::size_t> hosts;  // that printed it or that it names as the peer, with how often
  // Steps follow it, but so few that they may have waited in a buffer when the program died.
  bool may_be_survived = false;
};

// What PyTorch's watchdog says of one rank.
struct CollectiveTimeout {
  std::optional<int> rank;  // the global one
  std::string group;        // empty for the default group, or where the line does not say
  int rank_in_group = 0;
  std::optional<std::int64_t> sequence;
  std::string operation;  // empty: it waited for nothing, and `sequence` is the last that it began
  double waited_s = 0;
};

// The stretch from one progress line to the next.
struct StepTime {
  std::int64_t step = 0;  // at its end
  std::int64_t count = 1;
  double duration_s = 0;  // of one step
  double pause_s = 0;     // that the clock shows and the stated time leaves out
  std::optional<TimeNs> time;
  bool has_checkpoint = false;

  double TotalS() const { return static_cast<double>(count) * duration_s + pause_s; }
};

struct StepMark {
  std::int64_t step = 0;
  std::optional<TimeNs> time;
};

struct Progress {
  std::vector<StepTime> steps;
  std::optional<StepMark> last;
  std::optional<StepMark> checkpoint;  // the last that was completed
  double unsaved_s = 0;                // the length of the steps since
};

struct RankSeat {
  std::string host;
  GpuIdentity gpu;
};

// What a job's own output says, in one file or several. Errors that training survived are left out.
struct JobOutput {
  std::vector<std::string> files;
  std::string job_id;               // from the file's name, or else from its lines
  std::vector<OutputError> errors;  // by file and first line
  std::vector<CollectiveTimeout> timeouts;
  Progress progress;
  int world_size = 0;  // as stated, or that of the largest communicator
  std::map<int, RankSeat> seats;
  std::map<std::string, std::string> hosts_by_address;
  std::optional<Interval> dated;  // from the first time that it prints to the last
  bool lacks_zone = false;
};

}  // namespace gputriage
