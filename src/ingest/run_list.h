#pragma once

#include <string>
#include <vector>

#include "base/input_record.h"
#include "telemetry/run_table.h"

// The two ways to say which runs there are and how they are labelled. No telemetry is read here.
namespace gputriage::ingest {

struct ListedRun {
  telemetry::RunRow row;
  std::string path;    // empty for a row of figures
  std::string origin;  // for messages: "runs.csv:7", or the path
};

// Columns other than `path`, `name`, `start`, `end` and `metric_names` are labels. Never returns nothing.
std::vector<ListedRun> ReadRunList(const std::string& table_path, bool strict,
                                   const std::vector<std::string>& metric_names, Provenance& provenance);

// The files and folders below `folders` that match a pattern such as "{hardware}/{workload}/**/*.csv". Never returns
// nothing.
std::vector<ListedRun> MatchRuns(const std::string& pattern, const std::vector<std::string>& folders,
                                 Provenance& provenance);

}  // namespace gputriage::ingest
