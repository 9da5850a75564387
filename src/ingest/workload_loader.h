#pragma once

#include <vector>

#include "energy/serving/workload.h"
#include "ingest/input_files.h"

namespace gputriage::ingest {

// Reads those of `files` that are of InputKind::kRequests. Traces are overlaid: by date where all have dates, else
// from a common start. Exports that overlap are joined. Beside a rate series they only supply lengths. The result is
// never empty.
serving::Workload LoadWorkload(const std::vector<InputFile>& files, Provenance& provenance);

}  // namespace gputriage::ingest
