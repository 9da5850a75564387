#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/text.h"
#include "sources/job_output/job_output.h"
#include "sources/job_output/step_lines.h"
#include "sources/kernel/kernel_log.h"
#include "sources/patterns.h"

namespace gputriage::sources {
namespace {

// /var/log/pods/NAMESPACE_POD_UID/CONTAINER/0.log, or /var/log/containers/POD_NAMESPACE_CONTAINER-ID.log.
Groups PodInPath(std::string_view path) {
  static const Pattern pod(R"((?:^|/)([a-z\d-]+)_([a-z\d.-]+)_[\da-f-]{32,36}/[^/]+/\d+\.log)"
                           R"(|(?:^|/)([a-z\d.-]+)_([a-z\d-]+)_[a-z\d-]+-[\da-f]{64}\.log)");
  return pod.Find(path);
}

void AppendOutput(JobOutput part, JobOutput& whole) {
  std::ranges::move(part.files, std::back_inserter(whole.files));
  std::ranges::move(part.errors, std::back_inserter(whole.errors));
  std::ranges::move(part.timeouts, std::back_inserter(whole.timeouts));
  if (part.progress.steps.size() > whole.progress.steps.size() || !whole.progress.last)
    whole.progress = std::move(part.progress);
  if (part.world_size > whole.world_size) {
    std::swap(part.world_size, whole.world_size);
    std::swap(part.seats, whole.seats);
  }
  if (part.world_size == whole.world_size || part.world_size == 0) whole.seats.merge(part.seats);
  whole.hosts_by_address.merge(part.hosts_by_address);
  if (part.dated) whole.dated = whole.dated.value_or(*part.dated).Spanning(*part.dated);
  whole.lacks_zone = whole.lacks_zone || part.lacks_zone;
}

// The last run of each job, under each name that its output may go by. A requeued job writes its output afresh.
std::unordered_map<std::string_view, Allocation*> LastRuns(JobTable& table) {
  std::unordered_map<std::string_view, Allocation*> runs;
  for (Allocation& job : table.jobs) {
    const std::string_view id = job.id;
    for (const std::string_view name : {id, std::string_view(job.raw_id), id.substr(id.find('/') + 1)}) {
      Allocation*& last = runs.try_emplace(name, &job).first->second;
      if (last != nullptr && last->id != job.id) last = nullptr;  // pods of two namespaces
      if (last != nullptr && job.start > last->start) last = &job;
    }
  }
  runs.erase("");
  return runs;
}

}  // namespace

bool IsJobOutput(std::string_view head, const io::ReadOptions& options) {
  static const Pattern mark(
      std::string(
          R"(Traceback \(most recent call last\)|NCCL (INFO|WARN) |ProcessGroupNCCL\.cpp|slurmstepd|srun: error|)"
          R"(torch[./]distributed|\[rank\d+\]:|CUDA error|CUDA out of memory|using world size: |\[launch\.py:\d+:|)"
          R"(\[real_accelerator\.py:|(INFO|WARNING|ERROR) \d\d-\d\d \d\d:\d\d:\d\d \[?\w+\.py:|^\S+Z std(out|err) [FP] |)"
          R"(File "[^"]+", line \d+, in |(^|\n)[\w.]*[a-z]Error: |\(\w+ pid=\d+|GPU available: |\.py: error: |\[c10d\]|)"
          R"(\.py:\d+: \w+Warning: |salloc: |)"
          R"(\*\*\* (JOB|STEP) \d|by GPU node-\d|wandb: |terminate called |ChildFailedError|mpirun (noticed|detected) |)")
          .append(kStepLinePattern));
  return Contains(head, " ") && mark.Find(head) && !IsKernelLog(head, options);
}

bool HasJobOutputName(std::string_view path) {
  static const Pattern name(
      R"((^|/)slurm-\d+(_\d+)?\.(out|err)|\.(out|err)$|(^|/)(train|output|stdout|stderr)[^/]*\.log$)");
  return name.Find(path) || PodInPath(path);
}

std::string JobIdInName(std::string_view path) {
  static const Pattern name(
      R"(slurm-(\d+(?:_\d+)?)[.-]|(?:^|\D)(\d{3,}(?:_\d+)?)\.(?:out|err|log)(?:\.gz|\.zst|\.xz|\.bz2)?$)");
  if (const Groups pod = PodInPath(path)) return fmt::format("{}{}/{}{}", pod[1], pod[4], pod[2], pod[3]);
  const Groups id = name.Find(path.substr(path.rfind('/') + 1));
  return std::string(id[1]).append(id[2]);
}

std::vector<JobOutput> MergeOutputs(std::vector<JobOutput> files, JobTable& table) {
  std::erase_if(files, [](const JobOutput& file) { return file.files.empty(); });
  if (files.empty()) return files;
  const auto runs = LastRuns(table);
  const auto run_of = [&](std::string_view name) { return runs.contains(name) ? runs.at(name) : nullptr; };
  std::vector<JobOutput> outputs;
  std::unordered_map<std::string, std::uint32_t> places;
  for (JobOutput& file : files) {
    const std::string_view name = std::string_view(file.files[0]).substr(file.files[0].rfind('/') + 1);
    Allocation* run = run_of(file.job_id);
    // What kubectl logs printed is often saved under the pod's name.
    if (run == nullptr && !AllDigits(name.substr(0, name.rfind('.')))) run = run_of(name.substr(0, name.rfind('.')));
    if (run != nullptr) file.job_id = run->id;
    const auto [place, is_first] =
        places.try_emplace(file.job_id.empty() ? file.files[0] : file.job_id, outputs.size());
    if (run != nullptr) run->output = place->second;
    if (is_first) {
      outputs.push_back(std::move(file));
    } else {
      AppendOutput(std::move(file), outputs[place->second]);
    }
  }
  return outputs;
}

}  // namespace gputriage::sources
