#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace gputriage::test {

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

// Runs a shell command line.
Outcome RunShell(const std::string& command);

// Runs the built program. `environment` holds NAME=value entries.
Outcome RunProgram(const std::vector<std::string>& arguments, const std::vector<std::string>& environment = {});

// Runs the built program with --json. Throws unless it exits with status 0.
nlohmann::json RunJson(std::vector<std::string> arguments);

}  // namespace gputriage::test
