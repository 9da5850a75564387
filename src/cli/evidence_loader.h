#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "diagnose/diagnose.h"
#include "ingest/input_files.h"

namespace gputriage::cli {

// `faults` reads telemetry only to learn who held a faulty GPU, and takes no errors or jobs from it.
enum class TelemetryUse : std::uint8_t { kAll, kHoldersOnly };

// Reads the files, lines up the clocks of their telemetry, job records and kernel logs, and studies the faults. What
// was moved, and what could not be lined up, is said in `provenance`. `year` is that in which logs without one begin.
diagnose::Evidence LoadEvidence(const std::vector<ingest::InputFile>& files, std::optional<int> year,
                                const FaultOptions& options, Provenance& provenance,
                                TelemetryUse use = TelemetryUse::kAll);

}  // namespace gputriage::cli
