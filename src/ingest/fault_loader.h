#pragma once

#include <optional>
#include <vector>

#include "base/input_record.h"
#include "model/records.h"
#include "ingest/input_files.h"

namespace gputriage::ingest {

// Reads those of `files` that are of InputKind::kFaults. `year` is that in which logs without one begin.
FaultRecords LoadFaultRecords(const std::vector<InputFile>& files, std::optional<int> year,
                                      Provenance& provenance);

}  // namespace gputriage::ingest
