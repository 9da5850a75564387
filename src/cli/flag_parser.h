#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace gputriage::cli {

// `words` follow the command's name. Throws UsageError. "--help" is a flag of every command.
Arguments ParseArguments(const Command& command, const std::vector<std::string>& words);

}  // namespace gputriage::cli
