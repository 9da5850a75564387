#pragma once

#include <optional>
#include <vector>

#include "diagnose/diagnose.h"
#include "ingest/input_files.h"

namespace gputriage::cli {

// Reads the files, lines up the clocks of their telemetry, job records and kernel logs, and studies the faults. What
// was moved, and what could not be lined up, is said in `provenance`. `year` is that in which logs without one begin.
diagnose::Evidence LoadEvidence(const std::vector<ingest::InputFile>& files, std::optional<int> year,
                                const FaultOptions& options, Provenance& provenance);

}  // namespace gputriage::cli
