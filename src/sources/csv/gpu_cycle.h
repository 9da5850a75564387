#pragma once

#include <optional>
#include <string_view>

#include "sources/csv/row_parser.h"

namespace gputriage::sources {

// Numbers the GPUs of a log that does not name them, by their turn in each round of rows.
class GpuCycle {
 public:
  // Learns the number of GPUs from --gpus-per-host or from `head`, and tells `input` what it assumed.
  GpuCycle(io::Input& input, const TablePlan& plan, std::string_view head);

  int NextGpu(TimeNs time, bool after_header);
  // For a row that could not be read.
  void PassTurn() { ++turn_; }

 private:
  int gpus_ = 1;
  std::optional<TimeNs> round_break_ns_;  // a longer pause starts a round, which heals a lost row
  int turn_ = 0;
  TimeNs previous_time_ = 0;
};

}  // namespace gputriage::sources
