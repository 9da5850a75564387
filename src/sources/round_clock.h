#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/time_parser.h"
#include "io/input.h"
#include "io/line_reader.h"
#include "model/sample.h"

namespace gputriage::sources {

// The same file with an account of its own, for looking ahead.
io::Input UncountedCopy(const io::Input& input);

// Without the decoration that scripts put around a time: "# ...", "=== ... ===", "[...]", "...:".
std::string_view BareTime(std::string_view text);
// Also for a date whose day and month could be swapped.
bool LooksLikeTime(std::string_view text);

// Gives the sample `time`, or the number of its round where there is none.
void SetTime(Sample& sample, std::optional<ParsedTime> time, TimeNs round);

// The times that a wrapper script adds to a tool that prints none: a `date` line before each round, or a stamp at the
// start of every line.
class RoundClock {
 public:
  // A data line, split.
  struct Row {
    std::string subject;     // what it is about, which comes once in a round
    std::string_view stamp;  // the text before the tool's own
  };
  using RowOf = std::function<std::optional<Row>(std::string_view line)>;

  // Looks at the start of the file to see which of the two it has, if any. One date above many rounds is not used.
  RoundClock(io::Input& input, const RowOf& row_of);

  // True when the line is a time, with or without a leading #. Fails on an ambiguous date.
  bool TakeTimeLine(std::string_view line, std::uint64_t line_number);

  // Whether rows should have a time. If so, a row for which TimeOf gives nothing is damaged.
  bool Timed() const { return stamped_ || has_time_lines_; }
  bool Stamped() const { return stamped_; }
  std::optional<ParsedTime> TimeOf(std::string_view stamp, std::uint64_t line_number) const;

 private:
  std::optional<ParsedTime> Parse(std::string_view text, std::uint64_t line_number) const;

  io::Input& input_;
  DateOrder order_;
  bool stamped_ = false;
  bool has_time_lines_ = false;
  std::optional<ParsedTime> last_time_line_;
};

// A last line without a newline is whole if it was pasted, and torn if the logger was stopped. It is taken as torn
// when its last value is shorter than in that GPU's row before, or for want of one, in any GPU's.
class TornLineCheck {
 public:
  bool IsTorn(const io::LineReader& lines, std::string_view last_value, int gpu = 0) {
    std::size_t& own_size = size_by_gpu_.try_emplace(gpu, previous_size_).first->second;
    const bool shorter = last_value.size() < own_size;
    own_size = previous_size_ = last_value.size();
    return shorter && lines.Unterminated();
  }

 private:
  std::size_t previous_size_ = 0;
  std::map<int, std::size_t> size_by_gpu_;
};

}  // namespace gputriage::sources
