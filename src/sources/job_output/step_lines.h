#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "model/job_output.h"
#include "sources/job_output/line_prefix.h"

namespace gputriage::sources {

// Is in every line that ReadStepLine can read.
inline constexpr std::string_view kStepLinePattern =
    R"(iteration +\d+/ *\d+ *\||step: +\d+ +loss:|\| *\d+/\d+ \[[\d:]+<|\b((global_)?[Ss]tep|iter)[ =:]+\d+\b.*\b([Ll]oss|skipped=))";
inline constexpr std::string_view kCheckpointLinePattern =
    R"([Ss]av(ed|ing) (the |model |a )?checkpoint|[Cc]heckpoint saved|saving model to|\[Torch\] Sav(ed|ing) |)"
    R"(Sav(ed|ing current) state to )";
inline constexpr std::string_view kEvaluationLinePattern = R"('eval_runtime':|validation loss at |evaluate \.{5,}: )";

// What a line counts. The items of other work, such as tokenizing or generating, differ in size, and so are not timed.
enum class Work : std::uint8_t { kTraining, kEvaluation, kOther };

struct StepLine {
  std::int64_t step = 0;
  std::int64_t bar_total = 0;  // 0 for a line that is no progress bar
  double elapsed_s = 0;        // on the bar
  Work work = Work::kTraining;

  bool Repeats(const StepLine& other) const {
    return step == other.step && bar_total == other.bar_total && work == other.work;
  }
};

// Nothing for the progress of a start-up, such as loading.
std::optional<StepLine> ReadStepLine(std::string_view line);

// Follows the progress lines of Megatron, NeMo, DeepSpeed, torchtitan, Lightning and tqdm. The time of an evaluation
// is kept as the pause of a StepTime that counts no steps.
class StepFollower {
 public:
  // True if the line shows a step after the last.
  bool Take(const StepLine& read, std::string_view line, LineClock& clock);
  void TakeCheckpoint(std::string_view line, LineClock& clock);
  void TakeEvaluation(std::string_view line);
  Progress Finish() &&;

 private:
  // The lines that are no bars, or the bars of one length.
  struct Series {
    Progress progress;
    std::optional<std::pair<std::int64_t, double>> clocked;  // a step, and the seconds at which it was printed
    double batch_size = 0;
    double total_s = 0;
    std::optional<StepMark> saving;     // a checkpoint that the next step will prove complete
    std::optional<double> evaluated_s;  // since the last stretch that was kept; 0 where the output gives no length
    std::int64_t step_in_epoch = 0;
    std::int64_t earlier_steps = 0;  // of the epochs before, where each counts from the start

    void Keep(StepTime step);
    void KeepEvaluationOf(StepTime& step);
    void Halve();
  };

  std::map<std::pair<std::int64_t, Work>, Series> series_;
};

}  // namespace gputriage::sources
