#pragma once

#include <stdexcept>
#include <string>

namespace gputriage {

enum class ExitStatus { kDone = 0, kCheckFailed = 1, kBadInput = 2, kSystemFailed = 3, kCannotTell = 4 };

// A failure whose message is written for the operator. Caught at the command boundary.
class Error : public std::runtime_error {
 public:
  Error(ExitStatus status, const std::string& message) : std::runtime_error(message), status_(status) {}
  ExitStatus Status() const { return status_; }

 private:
  ExitStatus status_;
};

class UsageError : public Error {
 public:
  explicit UsageError(const std::string& message) : Error(ExitStatus::kBadInput, message) {}
};

// A file that cannot be used. Inside a folder it is listed as skipped and the rest is analysed.
class InputError : public Error {
 public:
  explicit InputError(const std::string& message) : Error(ExitStatus::kBadInput, message) {}
};

// The inputs are sound, but none of them falls between --since and --until. Under --fail-on that is "cannot tell".
class EmptyWindowError : public InputError {
 public:
  using InputError::InputError;
};

// A device, server or disk failed.
class SystemError : public Error {
 public:
  explicit SystemError(const std::string& message) : Error(ExitStatus::kSystemFailed, message) {}
};

}  // namespace gputriage
