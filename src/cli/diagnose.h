#pragma once

#include "cli/command.h"

namespace gputriage::cli {

// Diagnoses the operands and presents the result, with `preface` after the verdict. Returns the exit status.
int DiagnoseAndPresent(const Arguments& arguments, const std::vector<std::string>& preface);

}  // namespace gputriage::cli
