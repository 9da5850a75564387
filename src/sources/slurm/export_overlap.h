#pragma once

#include <vector>

#include "sources/slurm/sacct.h"

namespace gputriage::sources {

// Gives a run that several of sacct's exports list the same id and times in all of them. An export in another zone is
// moved as a whole to the one whose zone is surest. Returns whether any was.
bool ReconcileExports(std::vector<SacctExport>& exports);

}  // namespace gputriage::sources
