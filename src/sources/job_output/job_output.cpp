#include "sources/job_output/job_output.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "io/line_reader.h"
#include "io/number.h"
#include "model/output_signatures.h"
#include "sources/job_output/line_prefix.h"
#include "sources/job_output/step_lines.h"
#include "sources/kernel/kernel_log.h"
#include "sources/patterns.h"

namespace gputriage::sources {
namespace {

constexpr std::size_t kMostRanks = 1 << 17;
constexpr std::size_t kMostLineBytes = 4096;

struct LinePattern {
  std::string_view pattern;
};

// The signatures, and then the lines that show progress or where a rank ran.
const PatternSet& TellingLines() {
  static const PatternSet patterns = [] {
    std::vector<LinePattern> rows;
    for (const OutputSignature& signature : OutputSignatures()) rows.push_back({signature.pattern});
    rows.insert(rows.end(),
                {{kStepLinePattern}, {R"(NCCL INFO .*(Init COMPLETE|OOB \S+:[\d.]+))"}, {"Exception ignored in"}});
    return PatternSet(rows, &LinePattern::pattern);
  }();
  return patterns;
}

Groups JobIdInName(std::string_view path) {
  static const Pattern name(
      R"((?:^|\D)(\d{3,}(?:_\d+)?)\.(?:out|err|log)(?:\.gz|\.zst|\.xz|\.bz2)?$|slurm-(\d+(?:_\d+)?)\.)");
  return name.Find(path.substr(path.rfind('/') + 1));
}

class OutputReader {
 public:
  explicit OutputReader(const std::string& file)
      : output_{file, std::string(JobIdInName(file)[1]).append(JobIdInName(file)[2])} {}

  void Take(std::string_view line, std::uint64_t number) {
    const std::optional<std::size_t> row = TellingLines().First(line);
    if (!row) return;
    if (*row < OutputSignatures().size()) {
      const bool is_ignored =
          OutputSignatures()[*row].weight == Weight::kException && std::exchange(ignores_next_exception_, false);
      if (!is_ignored) TakeError(*row, line, number);
    } else if (*row == OutputSignatures().size()) {
      TakeStep(line);
    } else if (*row == OutputSignatures().size() + 1) {
      TakeSeat(line);
    } else {
      ignores_next_exception_ = true;  // Python prints those of destructors, and goes on
    }
  }

  JobOutput Finish() && {
    output_.steps = std::move(steps_).Finish();
    return std::move(output_);
  }

 private:
  void TakeStep(std::string_view line) {
    // One step after an error may only have waited in a buffer.
    constexpr int kStepsThatProveSurvival = 3;
    if (!steps_.Take(line) || ++steps_since_error_ < kStepsThatProveSurvival) return;
    output_.errors.clear();
    output_.timeouts.clear();
  }

  void TakeError(std::size_t signature, std::string_view line, std::uint64_t number) {
    static const Pattern job(R"(\*\*\* (?:JOB|STEP) (\d+))");
    static const Pattern peer(R"(from peer ([\d.]+)<)");
    steps_since_error_ = 0;
    const OutputLine described = DescribeLine(line, number);
    if (output_.job_id.empty()) output_.job_id = job.Find(line)[1];
    auto error = std::ranges::find(output_.errors, signature, &OutputError::signature);
    if (error == output_.errors.end()) error = output_.errors.insert(error, {signature, described});
    const auto other = hosts_by_address_.find(peer.Find(line)[1]);
    for (const std::string& host : {described.host, other != hosts_by_address_.end() ? other->second : ""}) {
      if (!host.empty() && error->hosts.size() < kMostRanks) ++error->hosts[host];
    }
    if (OutputSignatures()[signature].weight == Weight::kTimeout) TakeTimeout(line, described);
  }

  void TakeTimeout(std::string_view line, OutputLine described) {
    static const Pattern work(R"(Rank (\d+)\].*WorkNCCL\((?:SeqNum=(\d+), )?OpType=(\w+).* ran for (\d+) milli)");
    static const Pattern group(R"(\[PG (?:ID \d+ PG GUID )?([1-9]\d*))");
    const Groups found = work.Find(line);
    if (!found || output_.timeouts.size() == kMostRanks) return;
    if (!output_.timeouts.empty()) described.text.clear();  // only the first is quoted
    output_.timeouts.push_back({std::move(described), std::string(group.Find(line)[1]), found.Whole(1),
                                io::ParseInteger(found[2]), std::string(found[3]), found.Whole(4) / 1000.0});
  }

  // Ranks are numbered within each communicator, so only the first of the largest gives the global ones.
  void TakeSeat(std::string_view line) {
    static const Pattern seat(R"(rank (\d+) nranks (\d+) cudaDev \d+ (?:nvmlDev (\d+) )?busId ([0-9a-f]{1,12}) )");
    static const Pattern address(R"(OOB \S+:([\d.]+)<)");
    const std::string host = DescribeLine(line, 0).host;
    if (const Groups own = address.Find(line); own && hosts_by_address_.size() < kMostRanks)
      hosts_by_address_.emplace(own[1], host);
    const Groups found = seat.Find(line);
    if (!found || found.Whole(2) < output_.world_size || std::cmp_greater(found.Whole(2), kMostRanks) ||
        found.Whole(1) >= found.Whole(2))
      return;
    if (found.Whole(2) > std::exchange(output_.world_size, found.Whole(2))) output_.seats.clear();
    const std::uint64_t bus = std::stoull(std::string(found[4]), nullptr, 16);
    output_.seats.try_emplace(
        found.Whole(1),
        RankSeat{host,
                 {.index = AsGpuIndex(io::ParseInteger(found[3])),
                  .pci = fmt::format("{:04x}:{:02x}:{:02x}", bus >> 20, bus >> 12 & 0xff, bus >> 4 & 0xff)}});
  }

  JobOutput output_;
  StepFollower steps_;
  int steps_since_error_ = 0;
  bool ignores_next_exception_ = false;
  std::map<std::string, std::string, std::less<>> hosts_by_address_;
};

}  // namespace

bool IsJobOutput(std::string_view head, const io::ReadOptions& options) {
  static const Pattern mark(
      std::string(
          R"(Traceback \(most recent call last\)|NCCL (INFO|WARN) |ProcessGroupNCCL\.cpp|slurmstepd|srun: error|)"
          R"(torch[./]distributed|\[rank\d+\]:|CUDA error|CUDA out of memory|)")
          .append(kStepLinePattern));
  return Contains(head, " ") && mark.Find(head) && !IsKernelLog(head, options);
}

bool HasJobOutputName(std::string_view path) {
  static const Pattern name(R"((^|/)slurm-\d+(_\d+)?\.(out|err))");
  return name.Find(path).found;
}

JobOutput ReadJobOutput(io::Input& input) {
  OutputReader reader(input.Name());
  io::LineReader lines(input);
  for (std::string_view line; lines.Next(line);) {
    // A progress bar draws itself again after each return.
    while (!line.empty()) {
      const std::string_view piece = line.substr(0, line.find('\r'));
      reader.Take(piece.substr(0, kMostLineBytes), lines.LineNumber());
      line.remove_prefix(std::min(line.size(), piece.size() + 1));
    }
  }
  input.CountRecords(lines.LineNumber());
  return std::move(reader).Finish();
}

}  // namespace gputriage::sources
