#pragma once

#include <vector>

#include "ingest/shard_file.h"

namespace gputriage::ingest {

// Joins a whole set of shards into shard 1 of 1. Logs among `files` that the shards were made from are passed over.
// Throws InputError for any other log, and for a missing, repeated, foreign or damaged shard.
Shard MergeShards(const std::vector<InputFile>& files);

// The same on every machine that mounts the file at the same place.
std::string AbsolutePath(const InputFile& file);

}  // namespace gputriage::ingest
