#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/input.h"
#include "model/records.h"

namespace gputriage::sources {

bool IsJobOutput(std::string_view head, const io::ReadOptions& options);
// As Slurm, the kubelet or people commonly name it: a file in no other known format is then a job's output.
bool HasJobOutputName(std::string_view path);
// A Slurm job's id, a pod's namespace/name, or nothing.
std::string JobIdInName(std::string_view path);

// `written` is the file's date.
JobOutput ReadJobOutput(io::Input& input, TimeNs written);

// Joins the files of each job, and tells the job's last run where its output is.
std::vector<JobOutput> MergeOutputs(std::vector<JobOutput> files, JobTable& table);

}  // namespace gputriage::sources
