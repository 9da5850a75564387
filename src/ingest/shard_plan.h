#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ingest/input_files.h"

namespace gputriage::ingest {

// Share `number` of `count`, counted from 1.
struct ShardId {
  std::uint32_t number = 1;
  std::uint32_t count = 1;

  bool Holds(std::string_view host) const;
};

// FNV-1a. Shards written by different releases must agree on it.
std::uint64_t StableHash(std::string_view bytes);

enum class FileShare {
  kWhole,      // the file is one host's, and that host is this shard's
  kSomeHosts,  // it may hold any host, so every shard reads it
  kNone,
};

// Reads only the start of each file.
std::vector<FileShare> PlanShard(const std::vector<InputFile>& files, ShardId shard);

}  // namespace gputriage::ingest
