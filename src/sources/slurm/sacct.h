#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/records.h"
#include "io/input.h"

namespace gputriage::sources {

// What tells one run from another beside the job's id, which wraps and stays the same over requeues.
struct RunKey {
  std::optional<TimeNs> submit;
  std::size_t cluster = 0;  // a hash of its name; 0 when the export has none
};

// One file, in which a run may still appear twice.
struct SacctExport {
  JobTable table;
  std::vector<RunKey> keys;  // one for each job
};

bool IsSacct(std::string_view head, const io::ReadOptions& options);
SacctExport ReadSacct(io::Input& input);

// Keeps each run once, as last seen. Hosts are renamed where `host_names` has them. Runs known to lie outside
// `window` are left out.
JobTable MergeJobs(std::vector<SacctExport> exports, const std::map<std::string, std::string>& host_names,
                   const TimeWindow& window = {});

// The id of a job that was requeued, when the export shows no job twice: a sign that sacct ran without -D.
std::optional<std::string> FindHiddenRequeue(const SacctExport& jobs);

}  // namespace gputriage::sources
