#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace gputriage::cli {

std::string ProgramHelp(const std::vector<Command>& commands);
std::string CommandHelp(const Command& command);

}  // namespace gputriage::cli
