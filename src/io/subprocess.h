#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputriage::io {

struct ProcessRequest {
  std::vector<std::string> arguments;  // the first is looked up on the PATH; no shell is involved
  std::string input_path = "/dev/null";
  std::vector<std::string> environment;  // NAME=value, on top of this process's
  std::optional<double> timeout_s;       // after which it is killed
};

struct ProcessResult {
  bool started = false;  // false when the program is not installed
  bool timed_out = false;
  int status = 0;      // 128 plus the signal, if one ended it
  std::string errors;  // the start of its standard error

  bool Succeeded() const { return started && !timed_out && status == 0; }
};

// Runs a program to its end, handing over its standard output as it comes.
ProcessResult RunProcess(const ProcessRequest& request, const std::function<void(std::string_view)>& output);

}  // namespace gputriage::io
