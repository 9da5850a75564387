#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "model/job_output.h"

namespace gputriage::sources {

// Is in every line that StepOf can read.
inline constexpr std::string_view kStepLinePattern =
    R"(iteration +\d+/ *\d+ *\||step: +\d+ +loss:|\| *\d+/\d+ \[[\d:]+<|(?i:\b(global_)?step[ =:]+\d+\b.*\bloss))";

// Follows the progress lines of Megatron, NeMo, torchtitan, Lightning and tqdm.
class StepFollower {
 public:
  // True if the line shows a step after the last.
  bool Take(std::string_view line);
  std::vector<StepTime> Finish() && { return std::move(steps_); }

 private:
  void Keep(StepTime step);

  std::int64_t last_step_ = -1;
  std::optional<std::pair<std::int64_t, double>> last_clock_;  // the step, and the seconds at which it was printed
  double bar_total_ = 0;
  bool has_stated_times_ = false;
  std::vector<StepTime> steps_;
};

}  // namespace gputriage::sources
