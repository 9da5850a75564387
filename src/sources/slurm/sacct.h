#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/input.h"
#include "model/records.h"

namespace gputriage::sources {

// What tells one run from another beside the job's id, which wraps and stays the same over requeues.
struct RunKey {
  std::optional<TimeNs> submit;
  std::size_t cluster = 0;  // a hash of its name; 0 when the export has none
  std::optional<std::uint32_t> restarts;
  std::uint32_t shards = 0;   // that it holds, where their size is unknown
  bool has_gpu_type = false;  // so that a MIG slice would show as one
  bool is_on_mig = false;     // a record other than accounting shows MIG on its nodes
};

// From the weakest word on which GPUs a job held to the strongest.
enum class JobSource : std::uint8_t { kAccounting, kScontrol, kProlog };

// How the zone of an export's times is known, the surest first.
enum class ZoneBasis : std::uint8_t { kWritten, kGiven, kAssumed };

// One file, in which a run may still appear twice.
struct SacctExport {
  JobTable table;
  std::vector<RunKey> keys;  // one for each job
  JobSource source = JobSource::kAccounting;
  std::map<std::uint32_t, std::uint32_t> shards_per_card;  // by host
  ZoneBasis zone = ZoneBasis::kWritten;
};

// Of a run that is over, where no record says how it ended.
inline constexpr std::string_view kEndedState = "ENDED";

bool IsSacct(std::string_view head, const io::ReadOptions& options);
SacctExport ReadSacct(io::Input& input);

bool IsSacctJson(std::string_view head, const io::ReadOptions& options);
SacctExport ReadSacctJson(io::Input& input);

// `scontrol show job`, with or without -d and -o. Several dumps may follow each other.
bool IsScontrolJobs(std::string_view head, const io::ReadOptions& options);
SacctExport ReadScontrolJobs(io::Input& input);

// The lines of deploy/slurm/job-line.sh.
bool IsJobLines(std::string_view head, const io::ReadOptions& options);
SacctExport ReadJobLines(io::Input& input);

// Keeps each run once, as last seen. Hosts are renamed where `host_names` has them. Runs known to lie outside
// `window` are left out.
JobTable MergeJobs(std::vector<SacctExport> exports, const std::map<std::string, std::string>& host_names,
                   const TimeWindow& window = {}, Provenance* notes = nullptr);

// The id of a job that was requeued, when the export shows no job twice: a sign that sacct ran without -D.
std::optional<std::string> FindHiddenRequeue(const SacctExport& jobs);

}  // namespace gputriage::sources
