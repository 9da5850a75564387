#pragma once

#include <map>
#include <string>
#include <vector>

#include "ingest/prometheus_silences.h"
#include "ingest/read_account.h"
#include "ingest/shard_plan.h"
#include "telemetry/digest.h"

namespace gputriage::ingest {

// What reading one share of an archive's hosts found.
struct Shard {
  ShardId id;
  std::uint64_t archive = 0;  // a hash of the files' names and sizes and of the flags; the same in all of a set
  std::string run_name;
  TimeWindow window;
  std::vector<std::string> file_names;      // the whole archive's, in the order of a single pass
  std::vector<std::string> absolute_paths;  // of the same files
  ReadAccount::Contents account;
  ServerSilences silences;  // where one of the inputs is a server
  std::map<std::uint64_t, RunFacts> facts_by_file;
  telemetry::Fleet hosts;  // not yet coarsened for the size of the fleet, which no shard knows
};

// Recognises a shard. It holds no samples, so reading it as telemetry fails with a message.
extern const sources::Format kShardFormat;
inline bool IsShard(const InputFile& file) { return file.format->telemetry == &kShardFormat; }

void WriteShard(const Shard& shard, const std::string& path);
// Throws InputError for a damaged file or a later version.
Shard ReadShard(const InputFile& file);

}  // namespace gputriage::ingest
