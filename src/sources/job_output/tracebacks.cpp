#include "sources/job_output/tracebacks.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/text.h"
#include "sources/patterns.h"

namespace gputriage::sources {
namespace {

constexpr std::string_view kGoesOnPattern =
    R"((?i)\b(retrying|will retry|trying again|continuing|carrying on|going on|proceeding|ignoring|recovered|)"
    R"(fall(ing|s)? ?back|using (the )?defaults?|skipp(ing|ed) (this |the |a |bad )*(batch|sample|file|step|record|example))\b)";

struct SequelRow {
  std::string_view pattern;
  Sequel sequel;
};

// The first row that fits wins.
constexpr auto kSequelRows = std::to_array<SequelRow>({
    {R"("POST \S+ HTTP/[\d.]+" 200|Avg generation throughput: (0\.)?[1-9])", Sequel::kServes},
    {R"((?i)exit(ed with)?[ _]?(code|status)[:= ]*[1-9]|State *[:=] *(FAILED|OUT_OF_MEMORY))", Sequel::kFails},
    // The rest of a traceback, and what libraries and Slurm's epilogues print as a process ends.
    {R"((^|\]:?|\)|\d:|\|| [FP]|>:|\dZ)( {2,}\S| ?\t|[ ^~=#*+_-]*$)|Exception raised from|frame #\d|Call stack:|)"
     R"((Message|Arguments): |NCCL (INFO|WARN)|Last error:|wandb: |CUDA kernel errors|CUDA_LAUNCH_BLOCKING|CUDA_DSA|)"
     R"(Search for .cuda|destroy_process_group|resource_tracker|srun: |slurmstepd|SIGTERM|)"
     R"(Job (ID|Wall)|(CPU|Memory) (Utilized|Efficiency))",
     Sequel::kNothing},
    {kGoesOnPattern, Sequel::kGoesOn},
    {R"((?i)\b(fail(ed|ure)|fatal|errors?|abort(ed|ing)|exiting|giving up|shutting down)\b)", Sequel::kNothing},
    {R"((?i)(training|evaluation|inference|run) (is |has )?(complete|finished|done)|finished training|successfully|)"
     R"(Trainer.fit. stopped|train_runtime|(^|[\]:-] )(all )?(done|finished|success|ok)[.!]*\s*$|exit (code|status)[:= ]*0)",
     Sequel::kSucceeds},
    {R"((?i)\b(job|slurm\w*|elapsed|end time)\b)", Sequel::kNothing},
    {R"(\bINFO\b|(?i:\b(epoch|iter|iteration|step|loss|acc|accuracy|(sav|load|process|evaluat|start)(ed|ing)|wrote)\b))",
     Sequel::kWorks},
});

bool SaysItGoesOn(std::string_view line) {
  static const Pattern words(kGoesOnPattern);
  return words.Locate(line).has_value();
}

bool HasLowLevel(std::string_view lead) {
  static const Pattern level(R"(\b(WARNING|DEBUG)\b|[Ww]arning\b|(^|[\[ :])W(\d{3,4})? \S)");
  return level.Locate(lead).has_value();
}

// A logger prints its message, and then the traceback. Any warning may also come just before a crash.
Origin HeraldedBy(std::string_view line_before) {
  static const Pattern mishap(
      R"((?i)fail|could not|couldn't|cannot|unable|error|exception|missing|not (available|found|installed))");
  if (SaysItGoesOn(line_before) && HasLowLevel(line_before)) return Origin::kIgnored;
  return HasLowLevel(line_before) && mishap.Locate(line_before) ? Origin::kWarned : Origin::kCaught;
}

}  // namespace

bool OnlyMentionsError(std::string_view line) {
  static const Pattern mention(
      R"re((^|[\]):|FZ]) {3,}(raise|if|elif|except|assert|return) |File "[^"]*", line \d+, in \S+$|^\++ |)re"
      R"re(Received request \S+ prompt: )re");
  return mention.Locate(line).has_value();
}

void TracebackFollower::Open(std::string_view line, std::string_view line_before) {
  const std::size_t column = line.find("Traceback (most");
  const bool is_heading = column != std::string_view::npos;
  stray_lines_ = 0;
  if (!std::exchange(is_announced_, !is_heading) || !is_heading) ++open_count_;
  if (is_heading) {
    column_ = column;
    wants_first_frame_ = true;
    heralded_ = is_chained_ ? std::min(last_origin_, Origin::kCaught) : HeraldedBy(line_before);
  } else if (origin_ != Origin::kTopLevel) {
    is_of_logging_ = Contains(line, "--- Logging error");
    // A thread's death leaves the program alive, but it may then wait for that thread for ever.
    origin_ =
        Contains(line, "Exception in thread") || Contains(line, "never retrieved") ? Origin::kWarned : Origin::kIgnored;
  }
}

void TracebackFollower::TakeFirstFrame(std::string_view line) {
  static const Pattern start(R"(, in (<module>|(_run_module_as_main|_bootstrap|_wrap)\b))");
  static const Pattern cleaner(R"(, in (__del__|_run_finalizers|_exitfunc|emit)\b)");
  if (std::exchange(is_of_logging_, false)) return;
  if (start.Locate(line) && !Contains(line, "threading.py")) {
    origin_ = heralded_ < Origin::kCaught && origin_ != Origin::kTopLevel ? Origin::kUntraced : Origin::kTopLevel;
  } else if (origin_ != Origin::kTopLevel) {
    origin_ = std::min(origin_, cleaner.Locate(line) ? Origin::kIgnored : heralded_);
  }
}

// Ranks garble one another's lines, so a traceback may never be seen to end.
void TracebackFollower::TakeStrayLine() {
  constexpr int kMostStrayLines = 10;
  is_chained_ = false;
  last_origin_ = Origin::kUntraced;
  if (!IsOpen() || (origin_ == Origin::kTopLevel && ++stray_lines_ < kMostStrayLines)) return;
  open_count_ = 0;
  Close();
}

Sequel TracebackFollower::Read(std::string_view line) {
  static const PatternSet sequels(kSequelRows, &SequelRow::pattern);
  static const Pattern exception(R"(^([a-z_]\w*\.)*[A-Z]+[a-z]\w*(: |\s*$))");
  if (Contains(line, "File \"")) {
    if (std::exchange(wants_first_frame_, false)) TakeFirstFrame(line);
    return Sequel::kNothing;
  }
  if (Contains(line, "he above exception")) {
    is_chained_ = true;
    return Sequel::kNothing;
  }
  const bool may_end_frames = IsOpen() && !wants_first_frame_ && stray_lines_ == 0;
  if (may_end_frames && exception.Locate(line.substr(std::min(column_, line.size())))) return Sequel::kException;
  const std::optional<std::size_t> row = sequels.First(line);
  const Sequel sequel = row ? kSequelRows.at(*row).sequel : Sequel::kOrdinary;
  if (sequel != Sequel::kNothing) TakeStrayLine();
  return sequel;
}

Origin TracebackFollower::Close() {
  last_origin_ = origin_;
  is_announced_ = is_of_logging_ = wants_first_frame_ = false;
  open_count_ = std::max(0, open_count_ - 1);
  if (!IsOpen()) origin_ = Origin::kUntraced;
  return last_origin_;
}

Origin TracebackFollower::OriginOf(const OutputSignature& signature, std::string_view line, std::string_view lead) {
  static const Pattern exception(R"((Error|Exception)(\(\w+\))?(:|\s*$))");
  static const Pattern hooked(R"(\[rank\d+\]: [\w.]+(: |\s*$))");
  static const Pattern request(R"(serving\w*\.py:\d+\])");
  static const Pattern note(R"(\bINFO\b)");
  const Weight weight = signature.weight;
  const bool is_exception = weight == Weight::kException || exception.Locate(line);
  const Origin traced = is_exception ? Close() : Origin::kUntraced;
  if (is_exception && hooked.Locate(line)) return Origin::kFatal;
  if (weight == Weight::kDecisive || weight == Weight::kDeath || weight == Weight::kEnding || weight == Weight::kExit)
    return Origin::kFatal;
  if (weight == Weight::kException && (HasLowLevel(lead) || request.Locate(lead))) return Origin::kIgnored;
  if (HasLowLevel(lead) || note.Locate(lead) || (!is_exception && SaysItGoesOn(line)))
    return std::min(traced, Origin::kWarned);
  return weight == Weight::kTimeout && !is_exception ? Origin::kFatal : traced;
}

bool TracebackFollower::TakeChain() { return std::exchange(is_chained_, false); }

}  // namespace gputriage::sources
