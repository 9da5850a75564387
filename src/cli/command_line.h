#pragma once

#include <string>
#include <vector>

namespace gputriage::cli {

// Runs the command that `words` (without the program's name) ask for, reports any failure on standard error, and
// returns the exit status.
int RunCommandLine(const std::vector<std::string>& words);

}  // namespace gputriage::cli
