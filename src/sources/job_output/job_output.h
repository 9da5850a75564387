#pragma once

#include <string_view>

#include "io/input.h"
#include "model/job_output.h"

namespace gputriage::sources {

bool IsJobOutput(std::string_view head, const io::ReadOptions& options);
// As Slurm names it by default: such a file is a job's output whatever it holds.
bool HasJobOutputName(std::string_view path);

JobOutput ReadJobOutput(io::Input& input);

}  // namespace gputriage::sources
