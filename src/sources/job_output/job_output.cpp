#include "sources/job_output/job_output.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "base/parallel.h"
#include "base/text.h"
#include "io/line_reader.h"
#include "io/number.h"
#include "model/output_signatures.h"
#include "sources/job_output/error_keeper.h"
#include "sources/job_output/line_prefix.h"
#include "sources/job_output/step_lines.h"
#include "sources/job_output/tracebacks.h"
#include "sources/patterns.h"

namespace gputriage::sources {
namespace {

constexpr std::size_t kMostRanks = 1 << 17;
constexpr std::size_t kMostLineBytes = 1 << 16;
// Lines that no pattern marks are read only this far after an error, which keeps the rest of a large file fast.
constexpr int kMostSequelLines = 20'000;

// An error in a logger's or the shell's words.
constexpr std::string_view kComplaintPattern =
    R"( - (ERROR|CRITICAL) - |(ERROR|CRITICAL):(root|__main__):|\[(ERROR|CRITICAL)\]|\| (ERROR|CRITICAL) +\||)"
    R"((slurm_script|\.sh): line \d+: )";

// What a line may say besides an error.
enum Aside : std::uint8_t {
  kCheckpointAside,
  kEvaluationAside,
  kStepAside,
  kSeatAside,
  kQueueAside,
  kJobAside,
  kTracebackAside,
  kComplaintAside
};

const PatternSet& TellingLines() {
  static const PatternSet patterns = [] {
    std::vector<OutputSignature> rows(OutputSignatures().begin(), OutputSignatures().end());
    // In the order of Aside. A message often follows a bar on the bar's own line, and so comes before it.
    rows.insert(rows.end(), {{kCheckpointLinePattern},
                             {kEvaluationLinePattern},
                             {kStepLinePattern},
                             {R"(NCCL INFO .*(Init COMPLETE|OOB \S+:[\d.]+)|  host +: |  rank +: \d+ \(local_rank)"},
                             {"ast enqueued (NCCL )?work: "},
                             {R"(SLURM_JOB_?ID ?[=:] ?\d|^\[pod/|using world size: |dist_world_size=)"},
                             {kTracebackPattern},
                             {kComplaintPattern}});
    return PatternSet(rows, &OutputSignature::pattern);
  }();
  return patterns;
}

// The words by which a line fits a row of OutputSignatures(), or its start if it does not.
std::string_view WordsOfError(std::size_t signature, std::string_view line) {
  static const std::vector<Pattern> patterns = [] {
    std::vector<Pattern> compiled;
    for (const OutputSignature& row : OutputSignatures()) compiled.emplace_back(row.pattern);
    return compiled;
  }();
  return patterns[signature].Locate(line).value_or(line.substr(0, 0));
}

// With secrets masked, and without the start of a line whose error would lie beyond what is shown.
std::string QuoteError(std::size_t signature, std::string_view line) {
  constexpr std::size_t kMostLeadBytes = 240;
  constexpr std::size_t kKeptLeadBytes = 60;
  constexpr std::size_t kMostQuotedBytes = 2000;
  const std::string masked = MaskSecrets(Trim(line));
  const auto lead = static_cast<std::size_t>(WordsOfError(signature, masked).data() - masked.data());
  if (lead <= kMostLeadBytes) return masked.substr(0, kMostQuotedBytes);
  return "..." + masked.substr(std::min(lead, masked.find(' ', lead - kKeptLeadBytes)), kMostQuotedBytes);
}

struct TellingLine {
  std::string_view text;
  std::string_view before;
  std::uint64_t number = 0;  // in its block
  std::size_t row = 0;
  StepLine step;
};

struct ScannedOutput {
  io::TextBlock block;
  std::vector<TellingLine> lines;
  std::uint64_t line_count = 0;

  void Scan() {
    lines.clear();
    line_count = 0;
    StepLine last_step{.step = -1};
    std::string_view before;
    for (std::string_view rest = block.text; !rest.empty();) {
      std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(rest.size(), line.size() + 1));
      ++line_count;
      // A progress bar draws itself again after each return.
      while (!line.empty()) {
        const std::string_view piece = line.substr(0, line.find('\r'));
        line.remove_prefix(std::min(line.size(), piece.size() + 1));
        Classify(piece.substr(0, kMostLineBytes), before.substr(0, kMostLineBytes), last_step);
        before = piece;
      }
    }
  }

  void Classify(std::string_view text, std::string_view before, StepLine& last_step) {
    const std::optional<std::size_t> row = TellingLines().First(text);
    if (!row || (*row < OutputSignatures().size() && OnlyMentionsError(text))) return;
    if (*row == OutputSignatures().size() + kStepAside) {
      // Each rank may print the same step.
      const std::optional<StepLine> step = ReadStepLine(text);
      if (!step || step->Repeats(last_step)) return;
      last_step = *step;
    } else if (*row >= OutputSignatures().size() && *row < OutputSignatures().size() + kStepAside) {
      // The bar in front of the message says at which step it came.
      if (const std::optional<StepLine> bar = ReadStepLine(text); bar && bar->bar_total > 0)
        lines.push_back({text.substr(0, 0), before, line_count, OutputSignatures().size() + kStepAside, *bar});
    }
    lines.push_back({text, before, line_count, *row, last_step});
  }
};

class OutputReader {
 public:
  OutputReader(const io::Input& input, TimeNs written)
      : output_{{input.Name()}, JobIdInName(input.Name())}, clock_(input.Options().zone, written) {}

  void Take(const ScannedOutput& scanned) {
    const char* unread = scanned.block.text.data();
    std::uint64_t number = lines_before_ + 1;
    for (const TellingLine& line : scanned.lines) {
      TakeSequels({unread, line.text.data()}, number);
      number = lines_before_ + line.number;
      TakeLine(line, number);
      unread = line.text.data() + line.text.size();
    }
    TakeSequels({unread, scanned.block.text.data() + scanned.block.text.size()}, number);
    is_within_line_ = !scanned.block.text.ends_with('\n');
    lines_before_ += scanned.line_count - (is_within_line_ ? 1 : 0);
  }

  std::uint64_t LineCount() const { return lines_before_ + (is_within_line_ ? 1 : 0); }

  JobOutput Finish() && {
    if (!heading_.empty() && tracebacks_.IsCutOff()) KeepDoubt(heading_, heading_number_);
    output_.errors = std::move(errors_).Finish();
    output_.progress = std::move(steps_).Finish();
    output_.dated = clock_.Span();
    output_.lacks_zone = clock_.LacksZone();
    return std::move(output_);
  }

 private:
  void TakeLine(const TellingLine& line, std::uint64_t number) {
    if (line.row < OutputSignatures().size()) return TakeError(line.row, line.text, number);
    switch (static_cast<Aside>(line.row - OutputSignatures().size())) {
      case kStepAside:
        TakeStep(line);
        break;
      case kCheckpointAside:
        steps_.TakeCheckpoint(line.text, clock_);
        break;
      case kEvaluationAside:
        steps_.TakeEvaluation(line.text);
        break;
      case kComplaintAside:
        TakeComplaint(line.text, number);
        break;
      case kSeatAside:
        TakeSeat(line.text);
        break;
      case kQueueAside:
        TakeQueue(line.text);
        break;
      case kJobAside:
        TakeJobFacts(line.text);
        break;
      case kTracebackAside:
        tracebacks_.Open(line.text, line.before);
        heading_ = line.text;
        heading_number_ = number;
        sequel_lines_left_ = kMostSequelLines;
    }
  }

  void TakeStep(const TellingLine& line) {
    const bool is_progress = steps_.Take(line.step, line.text, clock_);
    // One rank may go on evaluating after another has died.
    if (line.step.work == Work::kEvaluation) return;
    if (is_progress) heading_.clear();
    errors_.TakeStep(line.step, line.text.size(), is_progress);
    if (!errors_.StandsBy(Weight::kTimeout)) output_.timeouts.clear();
  }

  // The lines between two that tell. `number` is that of the line in which the text starts.
  void TakeSequels(std::string_view text, std::uint64_t number) {
    while (!text.empty() && sequel_lines_left_ > 0 && (tracebacks_.WantsLines() || errors_.WantsSequels())) {
      const std::size_t end = std::min(text.size(), text.find_first_of("\r\n"));
      if (const std::string_view line = text.substr(0, std::min(end, kMostLineBytes)); !line.empty()) {
        --sequel_lines_left_;
        const Sequel sequel = tracebacks_.Read(line);
        sequel == Sequel::kException ? TakeError(OutputSignatures().size() - 1, line, number) : errors_.Take(sequel);
      }
      if (text.substr(end).starts_with('\n')) ++number;
      text.remove_prefix(std::min(text.size(), end + 1));
    }
  }

  // An error that the program logged in its own words. If nothing follows, it may have been the program's last.
  void TakeComplaint(std::string_view line, std::uint64_t number) {
    const Sequel sequel = tracebacks_.Read(line);
    if (sequel == Sequel::kException) return TakeError(OutputSignatures().size() - 1, line, number);
    errors_.Take(sequel);
    if (sequel != Sequel::kGoesOn) KeepDoubt(line, number);
  }

  void KeepDoubt(std::string_view line, std::uint64_t number) {
    const auto echo = std::ranges::find(OutputSignatures(), Weight::kEcho, &OutputSignature::weight);
    Keep(static_cast<std::size_t>(echo - OutputSignatures().begin()), Origin::kWarned, false, line, number);
  }

  OutputError& Keep(std::size_t signature, Origin origin, bool is_chained, std::string_view line,
                    std::uint64_t number) {
    sequel_lines_left_ = kMostSequelLines;
    OutputError& error = errors_.Add(signature, origin, is_chained, RankOfLine(line));
    if (error.first.number == 0) {
      error.first = {
          output_.files[0],   number, QuoteError(signature, line), std::string(HostOfLine(line)), RankOfLine(line),
          clock_.TimeOf(line)};
    }
    return error;
  }

  void TakeError(std::size_t signature, std::string_view line, std::uint64_t number) {
    static const Pattern peer(R"(from peer ([\w.-]+)<)");
    const Weight weight = OutputSignatures()[signature].weight;
    const std::string_view words = WordsOfError(signature, line);
    // The words of an exception may begin with the end of the prefix.
    const std::string_view lead(line.data(), words.data() + (words.starts_with(']') ? 1 : 0));
    const Origin origin = tracebacks_.OriginOf(OutputSignatures()[signature], line, words.empty() ? line : lead);
    const bool is_chained = tracebacks_.TakeChain();
    if (origin == Origin::kIgnored) return;
    OutputError& error = Keep(signature, origin, is_chained, line, number);
    if (weight == Weight::kDeath && !error.first.rank && Contains(line, " received by PID"))
      error.first.rank = summary_rank_;
    if (Contains(line, "***")) TakeJobFacts(line);
    if (weight == Weight::kTimeout) {
      TakeTimeout(line);
      TakeQueue(line);
    }
    if (weight > Weight::kCause) return;
    for (const std::string_view host : {HostOfLine(line), peer.Find(line)[1]}) {
      if (!host.empty() && error.hosts.size() < kMostRanks) ++error.hosts[std::string(host)];
    }
  }

  static CollectiveTimeout WatchdogOf(std::string_view line) {
    static const Pattern speaker(R"(\[(?:PG (?:ID \d+ PG GUID )?(\w+)(?:\([^)]*\))? )?Rank (\d+)\])");
    const Groups found = speaker.Find(line);
    const std::string_view group = found[1] == "0" ? "" : found[1];
    // A line that names no group may be of any, so its own number stands in only for a missing prefix.
    const std::optional<int> prefixed = RankOfLine(line);
    const bool is_global = found && (found[1] == "0" || (group.empty() && !prefixed));
    return {is_global ? AsGpuIndex(found.Whole(2)) : prefixed, std::string(group), found.Whole(2)};
  }

  void TakeTimeout(std::string_view line) {
    static const Pattern work(
        R"(WorkNCCL\((?:SeqNum=(\d{1,15}), )?OpType=(\w+).* ran for (\d+) milli|waiting (\d+)ms for (\w+))");
    const Groups found = work.Find(line);
    if (!found || output_.timeouts.size() == kMostRanks) return;
    CollectiveTimeout& timeout = output_.timeouts.emplace_back(WatchdogOf(line));
    timeout.sequence = io::ParseInteger(found[1]);
    timeout.operation = std::string(found[2]).append(found[5]);
    timeout.waited_s = (found.Whole(3) + found.Whole(4)) / 1000.0;
  }

  void TakeQueue(std::string_view line) {
    static const Pattern queue(R"(ast enqueued (?:NCCL )?work: (-?\d{1,15}), last completed (?:NCCL )?work: (-?\d+))");
    const Groups found = queue.Find(line);
    if (!found || output_.timeouts.size() == kMostRanks) return;
    // A rank that still waits for something gets no sequence number, and is only known not to be silent.
    CollectiveTimeout& queued = output_.timeouts.emplace_back(WatchdogOf(line));
    if (found[1] == found[2]) queued.sequence = io::ParseInteger(found[1]);
    NameGroupOfTimeout(queued, line);
  }

  // The watchdog names the group only in the line after the one that names the collective.
  void NameGroupOfTimeout(const CollectiveTimeout& queued, std::string_view line) {
    constexpr std::size_t kMostLinesBetween = 4096;
    static const Pattern failed(R"( at (?:NCCL )?work(?: sequence id)?: (\d{1,15}))");
    const std::optional<std::int64_t> sequence = io::ParseInteger(failed.Find(line)[1]);
    if (!sequence || !queued.rank || queued.group.empty()) return;
    for (CollectiveTimeout& timeout :
         std::span(output_.timeouts).last(std::min(kMostLinesBetween, output_.timeouts.size()))) {
      if (timeout.rank == queued.rank && timeout.sequence == sequence && timeout.group.empty())
        timeout.group = queued.group;
    }
  }

  void TakeJobFacts(std::string_view line) {
    static const Pattern job(R"((?:\*\*\* (?:JOB|STEP) |SLURM_JOB_?ID ?[=:] ?)(\d+)|^\[pod/([^/\]]+))");
    static const Pattern world(R"((?:using world size: |dist_world_size=)(\d+))");
    if (const Groups id = job.Find(line); output_.job_id.empty()) output_.job_id.append(id[1]).append(id[2]);
    if (Contains(line, " CANCELLED AT ")) clock_.TimeOf(line);
    GrowWorld(world.Find(line).Whole(1));
  }

  // Ranks are numbered within each communicator, so only the first of the largest gives the global ones.
  void GrowWorld(int ranks) {
    if (ranks <= output_.world_size || std::cmp_greater(ranks, kMostRanks)) return;
    if (std::exchange(output_.world_size, ranks) > 0) output_.seats.clear();
  }

  void TakeSeat(std::string_view line) {
    static const Pattern seat(R"(rank (\d+) nranks (\d+) cudaDev \d+ (?:nvmlDev (\d+) )?busId ([0-9a-f]{1,12}) )");
    static const Pattern address(R"(OOB \S+:([\d.]+)<)");
    static const Pattern summary(R"(  host +: ([\w.-]+)|  rank +: (\d+) \(local_rank)");
    if (output_.seats.size() == kMostRanks || output_.hosts_by_address.size() == kMostRanks) return;
    if (const Groups failure = summary.Find(line)) {
      // torchrun's summary has the host on one line, and the rank on the next.
      const std::string host = std::exchange(summary_host_, failure[1]);
      summary_rank_ = AsGpuIndex(io::ParseInteger(failure[2]));
      if (!host.empty() && summary_rank_) output_.seats.try_emplace(*summary_rank_, RankSeat{host});
    } else if (const Groups own = address.Find(line)) {
      output_.hosts_by_address.emplace(own[1], HostOfLine(line));
    } else if (const Groups found = seat.Find(line); found && found.Whole(1) < found.Whole(2)) {
      GrowWorld(found.Whole(2));
      if (found.Whole(2) != output_.world_size || output_.seats.contains(found.Whole(1))) return;
      const std::uint64_t bus = std::stoull(std::string(found[4]), nullptr, 16);
      output_.seats[found.Whole(1)] = {
          std::string(HostOfLine(line)),
          {.index = AsGpuIndex(io::ParseInteger(found[3])),
           .pci = fmt::format("{:04x}:{:02x}:{:02x}", bus >> 20, bus >> 12 & 0xff, bus >> 4 & 0xff)}};
    }
  }

  JobOutput output_;
  LineClock clock_;
  StepFollower steps_;
  TracebackFollower tracebacks_;
  ErrorKeeper errors_;
  int sequel_lines_left_ = 0;
  std::uint64_t lines_before_ = 0;
  bool is_within_line_ = false;
  std::string heading_;  // of the last traceback, if no step came after it
  std::uint64_t heading_number_ = 0;
  std::string summary_host_;
  std::optional<int> summary_rank_;
};

}  // namespace

JobOutput ReadJobOutput(io::Input& input, TimeNs written) {
  OutputReader reader(input, written);
  io::BlockReader blocks(input);
  blocks.CutAtReturnsToo();
  std::vector<ScannedOutput> slots(2 * ThreadCount());
  OrderedPipeline(
      slots.size(), [&](std::size_t slot) { return blocks.Next(slots[slot].block); },
      [&](std::size_t slot) { slots[slot].Scan(); }, [&](std::size_t slot) { reader.Take(slots[slot]); });
  input.CountRecords(reader.LineCount());
  JobOutput output = std::move(reader).Finish();
  if (output.lacks_zone)
    input.Assume("Times without a zone in a job's output are fitted to its record, or else taken as UTC (--timezone).");
  return output;
}

}  // namespace gputriage::sources
