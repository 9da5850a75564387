#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "model/job_output.h"
#include "sources/job_output/step_lines.h"
#include "sources/job_output/tracebacks.h"

namespace gputriage::sources {

// Keeps the errors of one file until what follows them shows that the program lived on.
class ErrorKeeper {
 public:
  // The entry for this error. A new one has no line yet. It lasts until the next call.
  OutputError& Add(std::size_t signature, Origin origin, bool is_chained, std::optional<int> rank);
  void Take(Sequel sequel);
  void TakeStep(const StepLine& step, std::size_t line_bytes, bool is_progress);

  // Whether lines other than steps could still change an answer.
  bool WantsSequels() const;
  bool StandsBy(Weight weight) const;
  std::vector<OutputError> Finish() &&;

 private:
  struct Aftermath {
    int ordinary_lines = 0;
    int working_lines = 0;  // of those
    int steps = 0;
    std::size_t step_bytes = 0;
    bool goes_on = false;
    bool succeeds = false;
    bool restarts = false;
  };
  struct Kept {
    OutputError error;
    Origin origin = Origin::kUntraced;
    Aftermath after;

    Weight Weighs() const { return OutputSignatures()[error.signature].weight; }
    bool IsDoubtful() const;
    bool IsSurvived() const;
  };

  void Judge();

  std::vector<Kept> kept_;
  StepLine last_step_;
};

}  // namespace gputriage::sources
