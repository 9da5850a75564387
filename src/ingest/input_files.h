#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/input_record.h"
#include "ingest/formats.h"
#include "io/temporary_file.h"
#include "model/records.h"
#include "telemetry/digest.h"

namespace gputriage::ingest {

struct ZoneRule {
  std::string glob;  // empty for every file
  TimeZone zone;
};

struct IngestOptions {
  io::ReadOptions read;
  std::string format;        // empty: told from the content
  std::string host_pattern;  // a regular expression on the path, whose first group is the host
  std::vector<ZoneRule> zones;
  bool paths_are_runs = false;  // each path is analysed by itself
};

// A file in a known format, ready to be read.
struct InputFile {
  std::string name;
  std::string path;
  std::size_t operand = 0;  // which of the given paths led to it
  bool named = false;       // it was given itself, not found in a folder
  const KnownFormat* format = nullptr;
  std::string host;  // for data that names none
  io::ReadOptions options;
  std::shared_ptr<io::TemporaryFile> spool;  // holds what came through a pipe, or a Parquet file as CSV
  bool from_pipe = false;
  double coalesce_s = FaultOptions().coalesce_s;
  std::shared_ptr<const std::map<std::string, std::string>> other_names;  // of hosts, as their cards have shown
  std::vector<std::string> renamings;                                     // those that this file showed, for the user
  telemetry::Detail detail;
  std::string stated_host;  // by the report that it was a part of

  std::string HostCalled(std::string_view name_in_data) const;
  io::Input Open() const { return {name, path, options}; }
};

// Searches folders, tells each file's format, and drops repeated content. A file that is not of the `wanted` kinds is
// an error where it was named and is listed in `provenance` where it was found in a folder. Never returns nothing.
std::vector<InputFile> FindInputs(const std::vector<std::string>& operands, const std::vector<InputKind>& wanted,
                                  const IngestOptions& options, Provenance& provenance);

// Of the whole text, after any decompression.
std::size_t HashContent(const InputFile& file);

std::vector<InputFile> OfKind(const std::vector<InputFile>& files, InputKind kind);

}  // namespace gputriage::ingest
