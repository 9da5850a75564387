#pragma once

#include "base/input_record.h"
#include "cli/command.h"
#include "telemetry/run_table.h"

namespace gputriage::cli {

// --runs and --label-pattern. A command that has them takes "[PATH...]".
FlagGroup RunFlags();

// The runs that those flags list; with neither, a row for each operand. Never returns an empty table.
telemetry::RunTable LoadRunTable(const Arguments& arguments, Provenance& provenance);

}  // namespace gputriage::cli
