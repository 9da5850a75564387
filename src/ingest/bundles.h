#pragma once

#include <vector>

#include "ingest/input_files.h"

namespace gputriage::ingest {

// Gives the files that a manifest of `gputriage collect` lists their host and zone, and notes as unexamined what was
// not collected or has since been lost. Throws InputError for a manifest that cannot be read.
void ApplyManifests(std::vector<InputFile>& files, Provenance& provenance);

}  // namespace gputriage::ingest
