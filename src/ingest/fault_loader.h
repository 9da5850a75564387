#pragma once

#include <optional>
#include <vector>

#include "base/input_record.h"
#include "ingest/input_files.h"
#include "model/records.h"
#include "telemetry/digest.h"

namespace gputriage::ingest {

bool IsFromKubernetes(const InputFile& file);

// Reads those of `files` that are of InputKind::kFaults. `year` is that in which logs without one begin.
// The hosts of `fleet` are united with these files' hosts, and may be renamed.
FaultRecords LoadFaultRecords(const std::vector<InputFile>& files, std::optional<int> year, Provenance& provenance,
                              telemetry::Fleet* fleet = nullptr);

}  // namespace gputriage::ingest
