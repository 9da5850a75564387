#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <map>

#include "base/name_map.h"
#include "base/text.h"
#include "io/line_reader.h"
#include "sources/slurm/job_fields.h"
#include "sources/slurm/sacct.h"
#include "sources/stray_dates.h"
#include "sources/tables/time_cells.h"

namespace gputriage::sources {
namespace {

constexpr std::string_view kLineMark = "gputriage-job/";

// The KEY=VALUE words of one line.
class LineFields {
 public:
  explicit LineFields(const std::vector<std::string_view>& words) {
    for (std::string_view word : words) {
      const std::string_view key = TakeUpTo(word, '=');
      fields_.emplace(key, word);
    }
  }

  std::string_view Word(std::string_view key) const {
    const auto found = fields_.find(key);
    return found == fields_.end() ? std::string_view() : found->second;
  }
  std::string Text(std::string_view key) const {
    std::string text(Word(key));
    boost::replace_all(text, "%20", " ");
    boost::replace_all(text, "%25", "%");
    return text;
  }

 private:
  std::map<std::string_view, std::string_view> fields_;
};

// Gives a run for each job and node; merging joins the nodes.
class JobLineReader {
 public:
  explicit JobLineReader(io::Input& input) : input_(input), times_(input, /*named_utc=*/true) {}

  SacctExport Read() && {
    io::LineReader lines(input_);
    for (std::string_view line; lines.Next(line);) {
      if (Trim(line).empty() || line.starts_with('#')) continue;
      const std::string_view problem = ReadLine(line, lines.LineNumber());
      problem.empty() ? input_.CountRecords() : input_.Skip(problem, lines.LineNumber(), line);
    }
    return std::move(result_);
  }

 private:
  using OpenRuns = std::map<std::string, std::size_t>;  // by job

  std::string_view ReadLine(std::string_view line, std::uint64_t number) {
    const std::vector<std::string_view> words = SplitWords(line);
    if (!words[0].starts_with(kLineMark) || words.size() < 2) return "not a job's line";
    if (const std::string_view version = words[0].substr(kLineMark.size()); version != "1") {
      if (!AllDigits(version)) return "not a job's line";
      input_.Fail(number, "the line is of a later version", words[0], "Upgrade gputriage.");
    }
    // `booted` is written last, so a line that has it has lost none of its GPUs.
    const LineFields fields(words);
    std::optional<TimeNs> time;
    const bool starts = words[1] == "start";
    if ((!starts && words[1] != "end") || !AllDigits(fields.Word("job")) || fields.Word("node").empty() ||
        !words.back().starts_with("booted=") || line.rfind(kLineMark) != line.find(kLineMark))
      return "line cut short or damaged";
    if (!times_.Read(fields.Word("time"), number, time) || !time || IsImpossibleDate(*time)) return "unreadable time";

    const auto [host, is_new] = hosts_.try_emplace(fields.Text("node"), static_cast<std::uint32_t>(hosts_.size()));
    const std::uint32_t node = host->second;
    if (is_new) {
      result_.table.hosts.push_back(host->first);
      open_.emplace_back();
    }
    Allocation job{.id = fields.Text("job"),
                   .state = "RUNNING",
                   .nodes = {node},
                   .user = fields.Text("user"),
                   .account = fields.Text("account"),
                   .partition = fields.Text("partition")};
    if (!ReadCards(fields, job)) return "unreadable list of GPUs";
    OpenRuns& open = open_[node];
    if (const auto booted = ParseWhole(fields.Word("booted")); booted && *booted * kNsPerSecond <= *time)
      EndAtBoot(open, *booted * kNsPerSecond);
    const auto earlier = open.extract(job.id);
    if (!earlier.empty() && *result_.table.jobs[earlier.mapped()].start <= *time) {
      End(result_.table.jobs[earlier.mapped()], *time);
      if (!starts) return {};
    }
    const std::string cluster = fields.Text("cluster");
    RunKey key{.cluster = cluster.empty() ? 0 : std::hash<std::string>()(cluster),
               .is_on_mig = fields.Word("uuids") == "MIG"};
    if (starts) {
      job.start = time;
      key.restarts = ParseWhole(fields.Word("restarts"));  // an epilog already counts the requeue that it is part of
      open[job.id] = result_.table.jobs.size();
    } else {
      End(job, *time);
    }
    result_.table.jobs.push_back(std::move(job));
    result_.keys.push_back(key);
    return {};
  }

  static bool ReadCards(const LineFields& fields, Allocation& job) {
    job.gpus = 0;
    if (fields.Word("gpus").empty()) return true;
    const std::vector<std::string_view> numbers = Split(fields.Word("gpus"), ',');
    const std::vector<std::string_view> uuids = Split(fields.Word("uuids"), ',');
    job.gpus = static_cast<int>(numbers.size());
    if (uuids.front() == "MIG") {
      job.gpus.reset();  // slices of unknown size
      return true;
    }
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const auto index = AsGpuIndex(ParseWhole(numbers[i]));
      if (!index) return false;
      GpuIdentity gpu{.uuid = uuids.size() == numbers.size() ? NormalizeUuid(uuids[i]) : ""};
      if (gpu.uuid.empty()) gpu.index = index;  // Slurm's number, which need not be nvidia-smi's
      job.held_gpus.push_back({.node = job.nodes.front(), .gpu = std::move(gpu)});
    }
    return true;
  }

  static void End(Allocation& job, TimeNs time) {
    job.state = kEndedState;
    job.end = time;
    if (job.start) job.elapsed_s = ToSeconds(time - *job.start);
  }

  // A node that crashes runs no epilog.
  void EndAtBoot(OpenRuns& open, TimeNs booted) {
    std::erase_if(open, [&](const auto& run) {
      Allocation& job = result_.table.jobs[run.second];
      if (*job.start >= booted) return false;
      End(job, booted);
      return true;
    });
  }

  io::Input& input_;
  TimeCells times_;
  SacctExport result_{.source = JobSource::kProlog};
  NameNumbers hosts_;
  std::vector<OpenRuns> open_;  // by host
};

}  // namespace

bool IsJobLines(std::string_view head, const io::ReadOptions& /*options*/) {
  return Trim(head).starts_with(kLineMark) || Contains(head, "\ngputriage-job/1 ");
}

SacctExport ReadJobLines(io::Input& input) { return JobLineReader(input).Read(); }

}  // namespace gputriage::sources
