#include "sources/bmc/bmc_clock.h"

#include "base/text.h"
#include "sources/round_clock.h"

namespace gputriage::sources {
namespace {

constexpr TimeNs kYear2010Ns = 1'262'304'000 * kNsPerSecond;  // unset clocks start in 1970 or 2000
constexpr TimeNs kYear2060Ns = 2'840'140'800 * kNsPerSecond;  // and "70" may be read as 2070

std::optional<TimeNs> TimeOfDay(std::string_view timestamp) {
  std::string text = "2020-01-01";
  for (const std::string_view word : SplitWords(timestamp)) {
    if (Contains(word, ":") || word == "AM" || word == "PM") text.append(" ").append(word);
  }
  const auto time = Contains(text, ":") ? ParseTime(text) : std::nullopt;
  return time ? std::optional(time->ns % kNsPerDay) : std::nullopt;
}

}  // namespace

bool BmcClock::Stopwatch::Advance(std::string_view timestamp) {
  const std::optional<TimeNs> now = TimeOfDay(timestamp);
  if (!now) return false;
  const TimeNs step = (*now - time_of_day.value_or(*now) + kNsPerDay) % kNsPerDay;
  time_of_day = now;
  elapsed += step;
  return step < kNsPerDay / 2;
}

void BmcClock::Survey(std::string_view timestamp) {
  if (count_++ == 0) current_ = timestamp;
  steady_ = surveyed_.Advance(timestamp) && steady_;
  if (order_ == DateOrder::kUnknown) order_ = ProvenDateOrder(timestamp);
  ambiguous_ = ambiguous_ || HasAmbiguousDate(timestamp);
  const auto time = ParseTime(timestamp, order_ == DateOrder::kUnknown ? DateOrder::kMonthFirst : order_);
  dated_ = dated_ && time && time->ns > kYear2010Ns && time->ns < kYear2060Ns;
}

BmcClock::Trust BmcClock::Verdict() const {
  if (count_ == 0 || !steady_ || (count_ > 1 && surveyed_.elapsed == 0)) return Trust::kNothing;
  return dated_ && (!ambiguous_ || order_ != DateOrder::kUnknown) ? Trust::kDates : Trust::kIntervals;
}

bool BmcClock::Advance(std::string_view timestamp) {
  if (!running_.Advance(timestamp) || (Verdict() == Trust::kDates && !ParseTime(timestamp, order_))) return false;
  current_ = timestamp;
  return true;
}

void BmcClock::Stamp(Sample& sample) const {
  if (Verdict() == Trust::kDates) {
    SetTime(sample, ParseTime(current_, order_), 0);
  } else {
    sample.time = running_.elapsed;
    sample.time_kind = TimeKind::kElapsed;
  }
}

}  // namespace gputriage::sources
