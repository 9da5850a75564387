#pragma once

#include "cli/command.h"
#include "ingest/formats.h"

namespace gputriage::cli {

FlagGroup ShardFlags();

// With --shard, writes that shard of the telemetry and returns true: the command has nothing more to do. `kinds` are
// those that the command reads; one that reads only telemetry takes each path for a run, and a shard is of one run.
bool WroteShard(const Arguments& arguments,
                const std::vector<ingest::InputKind>& kinds = {ingest::InputKind::kTelemetry});

}  // namespace gputriage::cli
