#include "sources/kernel/date_runs.h"

#include <algorithm>
#include <array>
#include <limits>

#include "io/environment.h"
#include "sources/stray_dates.h"

namespace gputriage::sources::kernel {
namespace {

constexpr TimeNs kLeastJump = kNsPerDay;  // less may be a change of zone
constexpr TimeNs kLongSilence = 30 * kNsPerDay;
constexpr TimeNs kFarthest = (TimeNs{1} << 62) - 2 * kNsPerYear;  // keeps differences from overflowing
constexpr std::size_t kLeastRoutineLines = 10;

TimeNs WrittenTime(const Prefix& prefix) {
  static constexpr std::array<int, 13> kDaysBefore = {0, 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
  if (prefix.dating != Dating::kYearless) return prefix.time;
  return (kDaysBefore.at(prefix.month) + prefix.day - 1) * kNsPerDay + prefix.time;
}

// Without a year, the shorter way round.
TimeNs StepBetween(TimeNs from, TimeNs to, bool yearless) {
  if (!yearless) return to - from;
  const TimeNs step = (to - from) % kNsPerYear;
  if (std::abs(step) <= kNsPerYear / 2) return step;
  return step > 0 ? step - kNsPerYear : step + kNsPerYear;
}

TimeNs StepBetween(const DateRun& from, const DateRun& to) { return StepBetween(from.last, to.first, to.Yearless()); }

bool IsImpossible(const DateRun& run) { return !run.Yearless() && IsImpossibleDate(run.first); }

// A stretch in which some host of the file wrote every day.
struct Era {
  Interval span;
  std::size_t busy_hours = 0;
  std::size_t routine_lines = 0;

  std::pair<std::size_t, std::size_t> Weight() const { return {busy_hours, routine_lines}; }
};

// Judges the runs that have years, or those that have none.
class RunJudge {
 public:
  RunJudge(const RunsByHost& hosts, bool yearless, TimeNs file_time)
      : yearless_(yearless), file_time_(file_time), now_(std::max(file_time, io::WallTime()) + 2 * kNsPerDay) {
    std::vector<const DateRun*> all;
    for (const auto& [host, runs] : hosts) {
      for (const DateRun& run : runs) {
        if (run.Yearless() == yearless && !IsImpossible(run)) all.push_back(&run);
      }
    }
    if (all.empty()) return;
    centre_ = std::ranges::max(all, {}, &DateRun::busy_hours)->first;
    std::vector<Interval> spans;
    spans.reserve(all.size());
    for (const DateRun* run : all) spans.push_back(Placed(*run));
    for (const Interval& span : Unite(std::move(spans), kLeastJump)) eras_.push_back({.span = span});
    std::size_t busy_hours = 0;
    for (const DateRun* run : all) {
      eras_[EraOf(*run)].busy_hours += run->busy_hours;
      eras_[EraOf(*run)].routine_lines += run->routine_lines;
      busy_hours += run->busy_hours;
    }
    main_ = std::ranges::max(eras_, {}, &Era::Weight);
    kept_whole_ = main_.routine_lines >= kLeastRoutineLines && 2 * main_.busy_hours >= busy_hours;
  }

  // The neighbours are the same host's, where it has any.
  bool IsStray(const DateRun* before, const DateRun& run, const DateRun* after) const {
    if (before != nullptr && before->Yearless() != yearless_) before = nullptr;
    if (after != nullptr && after->Yearless() != yearless_) after = nullptr;
    if (before != nullptr && after != nullptr && IsExcursion(*before, run, *after)) return true;
    const TimeNs jump = before == nullptr ? 0 : StepBetween(*before, run);
    const bool boots_into_reset = run.has_restart && LooksLikeClockReset(run.first);
    if (boots_into_reset && (yearless_ ? std::abs(jump) > kLongSilence : jump < -kNsPerYear)) return true;

    const std::size_t era = EraOf(run);
    const Interval& span = eras_[era].span;
    TimeNs apart = std::numeric_limits<TimeNs>::max();
    if (era > 0) apart = span.from - eras_[era - 1].span.until;
    if (!yearless_ && era > 0 && span.from > now_ && apart > kNsPerYear) return true;
    if (era + 1 < eras_.size()) apart = std::min(apart, eras_[era + 1].span.from - span.until);
    if (span == main_.span || span.until - span.from > kLeastJump) return false;
    if (boots_into_reset && main_.routine_lines > 0 && apart > (yearless_ ? kLongSilence : kNsPerYear)) return true;
    // In a sparse log, a line far from the others is nothing odd.
    if (!kept_whole_) return false;
    if (yearless_) {
      const bool saved_then = IsAroundNewYear(file_time_) || IsAroundNewYear(file_time_ - kNsPerDay);
      return LooksLikeClockReset(run.first) || (IsAroundNewYear(run.first) && apart > kLongSilence / 3 && !saved_then);
    }
    if (span.from > now_ && main_.span.until < now_) return true;
    // An old error at the top of a file may well be history.
    return apart > kNsPerYear && span.from < main_.span.from &&
           (!run.has_error || jump < 0 || LooksLikeClockReset(run.first));
  }

 private:
  // The date leaves, and comes back to where it was.
  bool IsExcursion(const DateRun& before, const DateRun& run, const DateRun& after) const {
    const TimeNs resumed = StepBetween(before, after);
    const TimeNs jump = StepBetween(before, run);
    if (resumed < 0 || (jump > 0 && jump <= resumed) || IsImpossible(after)) return false;
    if (LooksLikeClockReset(run.first) && !LooksLikeClockReset(after.first)) return resumed < 2 * kLongSilence;
    const Era& own = eras_[EraOf(run)];
    const Era& left = eras_[EraOf(before)];
    return resumed <= kLeastJump && before.routine_lines > 0 && own.Weight() < left.Weight() &&
           own.span.until - own.span.from <= kLeastJump;
  }

  Interval Placed(const DateRun& run) const {
    const TimeNs shift = yearless_ ? centre_ + StepBetween(centre_, run.first, true) - run.first : 0;
    return {run.span.from + shift, run.span.until + shift};
  }

  std::size_t EraOf(const DateRun& run) const {
    const auto next =
        std::ranges::upper_bound(eras_, Placed(run).from, {}, [](const Era& era) { return era.span.from; });
    return static_cast<std::size_t>(next - eras_.begin()) - 1;
  }

  bool yearless_;
  TimeNs file_time_;
  TimeNs now_;
  TimeNs centre_ = 0;
  std::vector<Era> eras_;
  Era main_;
  bool kept_whole_ = false;
};

Redating Redate(const DateRun* before, const DateRun& run, const DateRun* after) {
  if (before == nullptr && after == nullptr) return {};
  TimeNs room = kNsPerYear;
  if (before != nullptr && after != nullptr && before->Yearless() == after->Yearless()) {
    // After a fall, as between files that were joined, the line after says nothing of this run.
    const TimeNs resumed = StepBetween(*before, *after);
    if (resumed < -kLeastJump) after = nullptr;
    if (after != nullptr) room = std::max<TimeNs>(resumed, 0);
  }
  // A clock that a boot reset is put right soon after.
  if (before == nullptr || (after != nullptr && run.has_restart)) return {after->first_line, run.last, {-room, 0}};
  return {before->last_line, run.first - (run.has_restart ? kNsPerSecond : 0), {0, room}};
}

}  // namespace

void ExtendRuns(std::vector<DateRun>& runs, const Entry& entry) {
  const bool yearless = entry.prefix.dating == Dating::kYearless;
  TimeNs time = std::clamp(WrittenTime(entry.prefix), -kFarthest, kFarthest);
  const bool alike = !runs.empty() && runs.back().Yearless() == yearless;
  if (const TimeNs step = alike ? StepBetween(runs.back().last, time, yearless) : 0;
      alike && std::abs(step) <= kLeastJump) {
    time = runs.back().last + step;
  } else {
    runs.push_back({.first_line = entry.prefix, .first = time, .last = time, .span = {time, time}, .busy_hours = 1});
  }
  DateRun& run = runs.back();
  if (time / kNsPerHour != run.last / kNsPerHour) ++run.busy_hours;
  run.last_line = entry.prefix;
  run.last = time;
  run.span = run.span.Spanning({time, time});
  if (entry.kind == EntryKind::kOrdinary) ++run.routine_lines;
  run.has_error |= entry.IsError();
  run.has_restart |= entry.kind == EntryKind::kRestart;
}

StrayRuns FindStrayRuns(const RunsByHost& runs, TimeNs file_time) {
  const RunJudge with_years(runs, false, file_time);
  const RunJudge without_years(runs, true, file_time);
  StrayRuns strays;
  for (const auto& [host, own] : runs) {
    const DateRun* before = nullptr;
    std::size_t unsettled = 0;  // the first run after `before`
    for (std::size_t i = 0; i <= own.size(); ++i) {
      const DateRun* run = i < own.size() ? &own[i] : nullptr;
      const DateRun* after = i + 1 < own.size() ? &own[i + 1] : nullptr;
      if (run != nullptr &&
          (IsImpossible(*run) || (run->Yearless() ? without_years : with_years).IsStray(before, *run, after))) {
        continue;
      }
      for (; unsettled < i; ++unsettled) strays[host][unsettled] = Redate(before, own[unsettled], run);
      before = run;
      unsettled = i + 1;
    }
  }
  return strays;
}

}  // namespace gputriage::sources::kernel
