#pragma once

#include "cli/command.h"
#include "ingest/input_files.h"
#include "telemetry/digest.h"

namespace gputriage::cli {

// The flags of every command that reads files.
FlagGroup FileFlags();
// Those, and the ones for logs with dates and hosts.
FlagGroup InputFlags();
// Those, and the ones that only telemetry needs.
FlagGroup TelemetryInputFlags();

ingest::IngestOptions ReadInputFlags(const Arguments& arguments);

// The usable files among the operands. Throws UsageError when an output would replace one.
std::vector<ingest::InputFile> FindInputs(const Arguments& arguments, const std::vector<ingest::InputKind>& wanted,
                                          Provenance& provenance, bool paths_are_runs = false);
// The telemetry of each operand.
std::vector<telemetry::Run> LoadRuns(const Arguments& arguments, Provenance& provenance, telemetry::Detail detail = {});

}  // namespace gputriage::cli
