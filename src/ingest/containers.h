#pragma once

#include <vector>

#include "ingest/input_files.h"

namespace gputriage::ingest {

// Replaces each archive, and each of NVIDIA's bug reports, by the files within it, as if it were a folder.
std::vector<InputFile> OpenContainers(std::vector<InputFile> files, bool is_strict, Provenance& provenance);

}  // namespace gputriage::ingest
