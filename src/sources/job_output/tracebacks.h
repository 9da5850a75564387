#pragma once

#include <cstdint>
#include <string_view>

#include "model/output_signatures.h"

namespace gputriage::sources {

// How an error came to be printed, from the least sign that the program died of it to the most.
enum class Origin : std::uint8_t {
  kIgnored,   // by Python, or by a server that failed one request
  kWarned,    // logged below the level of an error, or the end of a side thread
  kCaught,    // its traceback starts inside a function, so a handler there printed it
  kUntraced,  // it has no traceback
  kTopLevel,  // its traceback starts where the program does, as one that nobody caught must
  kFatal,     // a launcher, the scheduler, the hardware or PyTorch's hook for uncaught exceptions vouches for it
};

// What a line that is no error, step or traceback's heading says of the errors before it.
enum class Sequel : std::uint8_t { kNothing, kOrdinary, kWorks, kGoesOn, kSucceeds, kServes, kFails, kException };

inline constexpr std::string_view kTracebackPattern =
    R"(Traceback \(most recent call last\)|Exception ignored |--- Logging error ---|Error in atexit|)"
    R"(Exception in (thread|callback|ASGI application)|exception was never retrieved)";

// True for a line that only holds an error's words: source code, a shell's trace or a user's prompt.
bool OnlyMentionsError(std::string_view line);

// Follows Python's tracebacks, to tell how each exception came to be printed.
class TracebackFollower {
 public:
  // For a line that fits kTracebackPattern.
  void Open(std::string_view line, std::string_view line_before);
  Sequel Read(std::string_view line);
  // `lead` is what precedes the error's own words in the line.
  Origin OriginOf(const OutputSignature& signature, std::string_view line, std::string_view lead);

  // An ignored exception may lead to another, which is ignored too.
  bool WantsLines() const { return IsOpen() || last_origin_ == Origin::kIgnored; }
  bool IsCutOff() const { return IsOpen() && origin_ != Origin::kIgnored; }
  // True once after Python said that the last exception led to another.
  bool TakeChain();

 private:
  bool IsOpen() const { return open_count_ > 0; }
  void TakeFirstFrame(std::string_view line);
  void TakeStrayLine();
  Origin Close();

  int open_count_ = 0;  // ranks print theirs at the same time
  int stray_lines_ = 0;
  Origin origin_ = Origin::kUntraced;
  Origin last_origin_ = Origin::kUntraced;
  Origin heralded_ = Origin::kCaught;  // by the line before the heading
  std::size_t column_ = 0;
  bool is_announced_ = false;
  bool is_of_logging_ = false;  // which first shows the exception that the program was handling, wherever that was
  bool wants_first_frame_ = false;
  bool is_chained_ = false;
};

}  // namespace gputriage::sources
