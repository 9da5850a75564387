#pragma once

#include <span>

#include "ingest/input_files.h"

namespace gputriage::ingest {

// Gives one name to the hosts of files that start with the same cards in the same slots. It reads only the head of each
// telemetry file, so every shard comes to the same names. With `paths_are_stated`, no name that a path gave is changed.
void NameHostsByCards(std::span<InputFile> files, bool paths_are_stated);

}  // namespace gputriage::ingest
