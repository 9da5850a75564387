#include "sources/round_clock.h"

#include <algorithm>

#include "base/text.h"

namespace gputriage::sources {
namespace {

constexpr std::uint64_t kSurveyLines = 200'000;
constexpr std::uint64_t kSurveyRounds = 50;

}  // namespace

std::string_view BareTime(std::string_view text) {
  constexpr std::string_view kDecoration = "#=-*[]|:,; \t";
  text.remove_prefix(std::min(text.find_first_not_of(kDecoration), text.size()));
  return text.substr(0, text.find_last_not_of(kDecoration) + 1);
}

bool LooksLikeTime(std::string_view text) { return !text.empty() && (ParseTime(text) || HasAmbiguousDate(text)); }

io::Input UncountedCopy(const io::Input& input) {
  io::ReadOptions options = input.Options();
  options.strict = false;
  return {input.Name(), input.Path(), std::move(options)};
}

void SetTime(Sample& sample, std::optional<ParsedTime> time, TimeNs round) {
  sample.time = time ? time->ns : round;
  sample.time_kind = TimeKind::kRound;
  if (time) sample.time_kind = time->is_local ? TimeKind::kLocal : TimeKind::kUtc;
}

RoundClock::RoundClock(io::Input& input, const RowOf& row_of) : input_(input), order_(input.Options().date_order) {
  io::Input again = UncountedCopy(input);
  io::LineReader lines(again);
  std::optional<std::string> first_subject;
  std::uint64_t rounds = 0;
  std::uint64_t time_lines = 0;
  bool starts_with_time = false;
  bool order_in_doubt = false;
  for (std::string_view line; lines.Next(line);) {
    const auto row = row_of(line);
    if (row && !first_subject) first_subject = row->subject;
    if (row && row->subject == first_subject) ++rounds;
    if (const std::string_view time = BareTime(row ? row->stamp : line); LooksLikeTime(time)) {
      if (order_ == DateOrder::kUnknown) order_ = ProvenDateOrder(time);
      order_in_doubt = order_ == DateOrder::kUnknown && (order_in_doubt || HasAmbiguousDate(time));
      stamped_ = stamped_ || row.has_value();
      starts_with_time = starts_with_time || !first_subject;
      if (!row) ++time_lines;
    }
    if (!order_in_doubt && (rounds >= kSurveyRounds || lines.LineNumber() >= kSurveyLines)) break;
  }
  has_time_lines_ = !stamped_ && 2 * time_lines > rounds && (starts_with_time || time_lines > 1);
}

bool RoundClock::TakeTimeLine(std::string_view line, std::uint64_t line_number) {
  if (!has_time_lines_) return LooksLikeTime(BareTime(line));
  const auto time = Parse(line, line_number);
  if (time) last_time_line_ = time;
  return time.has_value();
}

std::optional<ParsedTime> RoundClock::TimeOf(std::string_view stamp, std::uint64_t line_number) const {
  return stamped_ ? Parse(stamp, line_number) : last_time_line_;
}

std::optional<ParsedTime> RoundClock::Parse(std::string_view text, std::uint64_t line_number) const {
  text = BareTime(text);
  const auto time = ParseTime(text, order_);
  if (!time && order_ == DateOrder::kUnknown && HasAmbiguousDate(text)) {
    input_.Fail(line_number, "the day and month could be either way round", text,
                "Say which is first with --date-order.");
  }
  return time;
}

}  // namespace gputriage::sources
