#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

// An output replaces only an empty file or an earlier output of its kind, and never an input. All throw UsageError.
namespace gputriage::cli {

// Checks every output flag, before any work. `words` is the command line, whose order gives a glob away.
void RefuseHarmfulOutputs(const Command& command, const Arguments& arguments, const std::vector<std::string>& words);
// For an input that only the search of a folder finds.
void RefuseToOverwrite(const std::string& input_path, const Arguments& arguments);
// For a file that may have appeared during the work.
void RefuseOtherContent(const std::string& flag, const std::string& path, Product product);

}  // namespace gputriage::cli
