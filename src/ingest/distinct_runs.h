#pragma once

#include <vector>

#include "ingest/input_files.h"
#include "ingest/run_list.h"

namespace gputriage::ingest {

struct RunFiles {
  ListedRun listed;
  std::vector<InputFile> files;  // none for a row of figures
};

// Keeps the first of the runs whose files have the same content. Throws InputError when such runs differ in a label or
// a stated figure, because either row could be the wrong one.
std::vector<RunFiles> DistinctRuns(std::vector<RunFiles> runs, Provenance& provenance);

}  // namespace gputriage::ingest
