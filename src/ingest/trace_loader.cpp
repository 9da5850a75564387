#include "ingest/trace_loader.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "ingest/read_account.h"
#include "ingest/unexamined.h"
#include "sources/operations/operation_files.h"
#include "sources/pytorch/flight_recorder.h"
#include "sources/pytorch/profiler_trace.h"
#include "stragglers/flight/flight_record.h"
#include "stragglers/operations/analysis.h"
#include "stragglers/profiler/analysis.h"
#include "stragglers/rank_map.h"

namespace gputriage::ingest {
namespace {

namespace fs = std::filesystem;
using stragglers::JobAnalysis;

// "AR" for trace-AR.csv.gz and for meta-AR.yaml.
std::string TraceLabel(const fs::path& path) {
  std::string label = path.filename();
  label.erase(std::min(label.find('.'), label.size()));
  for (const std::string_view prefix : {"trace", "meta"}) {
    if (label.starts_with(prefix)) label.erase(0, std::min(prefix.size() + 1, label.size()));
  }
  return label;
}

// The one that shares the trace's label, else the folder's only one if it has no label of its own; or one that was
// named.
std::optional<std::string> FindDescription(const InputFile& trace, const std::vector<InputFile>& files) {
  std::vector<std::string> named;
  for (const InputFile& file : files) {
    if (file.named && file.format->name == kJobDescriptionFormat) named.push_back(file.name);
  }
  if (named.size() == 1) return named.front();
  std::vector<std::string> candidates = named;
  std::error_code unreadable;
  const fs::path folder = fs::path(trace.name).parent_path();
  for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder, unreadable)) {
    if (entry.path().extension() != ".yaml" && entry.path().extension() != ".yml") continue;
    if (!entry.is_regular_file(unreadable) || trace.from_pipe) continue;
    if (sources::IsJobDescription(io::ReadUpTo(*io::OpenText(entry.path()), io::kProbeBytes), {}))
      candidates.push_back(entry.path());
  }
  for (const std::string& candidate : candidates) {
    if (TraceLabel(candidate) == TraceLabel(trace.name)) return candidate;
  }
  const bool stands_for_any = candidates.size() == 1 && !Contains(fs::path(candidates[0]).filename().string(), "meta-");
  return stands_for_any ? std::optional(candidates.front()) : std::nullopt;
}

// Ranks often write to folders of their own: job/rank3/trace.json.
std::string JobFolder(const InputFile& file) {
  const fs::path folder = fs::path(file.name).parent_path();
  const std::string name = ToLower(folder.filename().string());
  const bool of_one_writer =
      std::ranges::any_of(std::array{"rank", "worker", "node", "host", "gpu"}, [&](std::string_view word) {
        return name.starts_with(word) &&
               AllDigits(name.substr(std::min(name.find_first_not_of("-_", word.size()), name.size())));
      });
  const fs::path job = of_one_writer ? folder.parent_path() : folder;
  return job.empty() ? "." : job.string();
}

std::map<std::string, std::vector<InputFile>> ByJob(const std::vector<InputFile>& files, std::string_view format) {
  std::map<std::string, std::vector<InputFile>> jobs;
  for (const InputFile& file : files) {
    if (file.format->name == format) jobs[JobFolder(file)].push_back(file);
  }
  return jobs;
}

class TraceLoader {
 public:
  explicit TraceLoader(const TraceOptions& options) : options_(options) {}

  void AddRankMaps(const std::vector<InputFile>& files) {
    for (const auto& [folder, maps] : ByJob(files, kRankMapFormat)) {
      for (auto& map : account_.ReadEach(maps, sources::ReadRankMap)) rank_maps_[folder].merge(map);
    }
  }

  void AddOperationTraces(const std::vector<InputFile>& files) {
    std::map<fs::path, const InputFile*> seen;
    for (const InputFile& file : files) {
      if (file.format->name != kOperationTraceFormat) continue;
      const auto [twin, is_new] = seen.try_emplace(fs::path(file.name).parent_path() / TraceLabel(file.name), &file);
      if (!is_new && twin->second->name.ends_with(".parquet") != file.name.ends_with(".parquet")) {
        account_.LeaveOut(file, fmt::format("{}: {} {}.", file.name, kTakenAsCopy, twin->second->name), true);
        continue;
      }
      const std::optional<std::string> description_path = FindDescription(file, files);
      JobAnalysis job;
      const auto analyse = [&](std::size_t, io::Input& input) {
        std::optional<stragglers::JobDescription> description;
        if (description_path) {
          io::Input beside(*description_path, *description_path, file.options);
          description = sources::ReadJobDescription(beside);
          input.Assume("The job's description is " + *description_path + ".");
        }
        job = AnalyseOperations(sources::ReadOperationTrace(input), description, options_.analysis);
      };
      if (account_.ReadAll({&file, 1}, analyse).front()) Add(std::move(job), file.name);
    }
  }

  void AddProfiles(const std::vector<InputFile>& files) {
    for (const auto& [folder, ranks] : ByJob(files, kProfilerTraceFormat)) {
      auto traces = account_.ReadEach(
          ranks, [&](io::Input& input) { return sources::ReadRankTrace(input, options_.comm_kernels); });
      sources::ShareTimeBase(traces);
      if (!traces.empty()) Add(AnalyseProfiles(std::move(traces), options_.analysis), folder);
    }
  }

  void AddFlightRecords(const std::vector<InputFile>& files) {
    for (const auto& [folder, ranks] : ByJob(files, kFlightRecordFormat)) {
      const auto records = account_.ReadEach(ranks, sources::ReadFlightRecord);
      if (!records.empty()) Add(AnalyseFlightRecords(records, options_.analysis), folder);
    }
  }

  std::vector<JobAnalysis> Finish(Provenance& provenance) && {
    // A table elsewhere among the inputs can only be meant for a lone job.
    if (rank_maps_.size() == 1 && jobs_.size() == 1) PlaceWorkers(rank_maps_.begin()->second, jobs_.front());
    if (!rank_maps_.empty() && std::ranges::none_of(jobs_, &JobAnalysis::placed_by_map)) {
      account_.Warn("The table of ranks was not used. Put it in the folder of the traces that it describes.",
                    rank_maps_.begin()->first);
    }
    std::move(account_).WriteTo(provenance);
    std::ranges::stable_sort(jobs_, std::greater(), [](const JobAnalysis& job) {
      return std::tuple(job.hang.has_value(), job.verdict == stragglers::Verdict::kStraggling,
                        job.verdict == stragglers::Verdict::kInconclusive, job.slowdown.value_or(0));
    });
    return std::move(jobs_);
  }

 private:
  void Add(JobAnalysis job, const std::string& path) {
    std::error_code ignored;
    const fs::path whole = fs::weakly_canonical(path, ignored);
    if (job.name.empty()) job.name = fs::is_directory(whole, ignored) ? whole.filename().string() : TraceLabel(path);
    if (job.name.empty()) job.name = path;
    for (const std::string& sentence : job.warnings) account_.Warn(sentence, job.name);
    for (const std::string& sentence : job.assumptions) account_.Assume(sentence, job.name);
    const auto beside = rank_maps_.find(fs::is_directory(whole, ignored) ? path : JobFolder({.name = path}));
    if (beside != rank_maps_.end()) PlaceWorkers(beside->second, job);
    jobs_.push_back(std::move(job));
  }

  const TraceOptions& options_;
  ReadAccount account_;
  std::vector<JobAnalysis> jobs_;
  std::map<std::string, stragglers::RankMap> rank_maps_;  // by folder
};

}  // namespace

std::vector<JobAnalysis> AnalyseTraces(const std::vector<InputFile>& files, const TraceOptions& options,
                                       Provenance& provenance) {
  TraceLoader loader(options);
  loader.AddRankMaps(files);
  loader.AddOperationTraces(files);
  loader.AddProfiles(files);
  loader.AddFlightRecords(files);
  return std::move(loader).Finish(provenance);
}

}  // namespace gputriage::ingest
