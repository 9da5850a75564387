#pragma once

#include <optional>

#include "cli/command.h"
#include "ingest/input_files.h"

namespace gputriage::cli {

FlagGroup PrometheusFlags();

// The first line of the file that `flag` names. Throws UsageError where there is none.
std::string SecretLine(const std::string& flag, const std::string& path);

// The server as an input that follows the operands, if --prometheus names one.
std::optional<ingest::InputFile> ReadPrometheusFlags(const Arguments& arguments, const io::ReadOptions& options);

}  // namespace gputriage::cli
