#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ingest/input_files.h"
#include "ingest/read_account.h"
#include "ingest/shard_file.h"
#include "telemetry/digest.h"

namespace gputriage::ingest {

// Reads telemetry files in parallel into a digest for each host. Hosts whose samples are out of order, or whose files
// overlap in time, are read a second time through a sort. The result is empty when no file could be used.
// Shards are merged.
telemetry::Run LoadRun(const std::vector<InputFile>& files, Provenance& provenance);
// For runs that share an account, so that a note which they have in common is shown once.
telemetry::Run LoadRun(const std::vector<InputFile>& files, ReadAccount& account);

// The hosts, facts and account of one shard. `found` is what finding the files left out.
Shard LoadShard(const std::vector<InputFile>& files, ShardId id, const Provenance& found);

// A run for each of the operands that `files` came from. Throws InputError when there is none.
std::vector<telemetry::Run> LoadRuns(const std::vector<std::string>& operands, const std::vector<InputFile>& files,
                                     Provenance& provenance);

// Writes the samples that LoadRun would use as the tidy CSV, in time order. Returns the number of rows.
std::uint64_t WriteTidyCsv(const std::vector<InputFile>& files, const std::function<void(std::string_view)>& write,
                           Provenance& provenance);

// Throws InputError, with the first reasons in `provenance`.
[[noreturn]] void FailNoTelemetry(const Provenance& provenance, std::span<const InputFile> files);

}  // namespace gputriage::ingest
