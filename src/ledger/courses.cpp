#include "ledger/courses.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <utility>

#include "ledger/booking_rules.h"

namespace gputriage::ledger {
namespace {

using SecondsByLine = std::array<double, kLedgerLineCount>;

LedgerLine LongestLine(const SecondsByLine& seconds) {
  return static_cast<LedgerLine>(std::ranges::max_element(seconds) - seconds.begin());
}

LedgerLine TellingLine(const SecondsByLine& seconds) {
  constexpr double kTellingShare = 0.25;
  SecondsByLine losses = seconds;
  for (const LedgerLine line : {LedgerLine::kWorking, LedgerLine::kUnallocated, LedgerLine::kUnobserved})
    losses.at(static_cast<std::size_t>(line)) = 0;
  const bool tells = std::ranges::max(losses) >= kTellingShare * std::accumulate(seconds.begin(), seconds.end(), 0.0);
  return LongestLine(tells ? losses : seconds);
}

TimeNs StepEdge(const Interval& when, std::size_t step, std::size_t steps) {
  const auto count = static_cast<TimeNs>(steps);
  return step == steps ? when.until : when.from + (when.until - when.from) / count * static_cast<TimeNs>(step);
}

void Extend(std::vector<Phase>& phases, const Phase& next) {
  if (!phases.empty() && phases.back().line == next.line && phases.back().run == next.run) {
    phases.back().when.until = next.when.until;
  } else {
    phases.push_back(next);
  }
}

std::vector<Phase> Coarsened(std::vector<Phase> phases, std::size_t steps) {
  if (phases.size() <= 2 * steps) return phases;
  const Interval whole{phases.front().when.from, phases.back().when.until};
  std::vector<Phase> coarse;
  auto first = phases.begin();
  for (std::size_t step = 0; step < steps; ++step) {
    const Interval when{StepEdge(whole, step, steps), StepEdge(whole, step + 1, steps)};
    if (when.Empty()) continue;
    while (first->when.until <= when.from) ++first;
    SecondsByLine seconds{};
    auto end = first;
    for (; end != phases.end() && end->when.from < when.until; ++end)
      seconds.at(static_cast<std::size_t>(end->line)) += end->when.Within(when).DurationS();
    const LedgerLine line = LongestLine(seconds);
    const auto longest = std::ranges::max_element(first, end, std::less(), [&](const Phase& phase) {
      return std::pair(phase.line == line, phase.when.Within(when).DurationS());
    });
    Extend(coarse, {when, line, longest->run});
  }
  return coarse;
}

Course CourseOf(std::span<const Stretch> stretches, const std::optional<Interval>& recorded, const Interval& period,
                std::size_t steps) {
  std::array<std::vector<Phase>, 3> parts;  // before, in and after the period
  SecondsByLine in_period{};
  for (auto first = stretches.begin(); first != stretches.end();) {
    // A shared card has a stretch for each holder.
    const auto end =
        std::find_if(first, stretches.end(), [&](const Stretch& other) { return other.when != first->when; });
    const Stretch& stretch = *std::ranges::max_element(
        first, end, std::less(), [](const Stretch& part) { return std::pair(part.tenancy.has_value(), part.share); });
    first = end;
    SecondsByLine seconds{};
    for (std::size_t doing = 0; doing < kDoingCount; ++doing)
      seconds.at(static_cast<std::size_t>(LineOf(stretch, static_cast<Doing>(doing), recorded))) +=
          stretch.seconds.at(doing);
    const std::size_t part = stretch.when.from < period.from ? 0 : stretch.when.from < period.until ? 1 : 2;
    Extend(parts.at(part), {stretch.when, LongestLine(seconds), HolderOf(stretch)});
    if (part != 1) continue;
    std::ranges::transform(in_period, seconds, in_period.begin(), std::plus());
    // As in the books, only a share of slowed time is lost.
    if (const Claimant* slow = stretch.On(LedgerLine::kSlowed)) {
      constexpr auto kSlowedAt = static_cast<std::size_t>(LedgerLine::kSlowed);
      const double kept_s = seconds[kSlowedAt] * (1 - std::clamp(slow->claim->share, 0.0, 1.0));
      in_period[kSlowedAt] -= kept_s;
      in_period[static_cast<std::size_t>(LedgerLine::kWorking)] += kept_s;
    }
  }
  Course course;
  if (!parts[1].empty()) course.mostly = TellingLine(in_period);
  for (std::vector<Phase>& part : parts) {
    for (const Phase& phase : Coarsened(std::move(part), steps)) Extend(course.phases, phase);
  }
  return course;
}

}  // namespace

std::vector<Course> TraceCourses(const Cluster& cluster, const Machine& machine, std::span<const Claimant> claimants,
                                 const CourseOptions& options) {
  std::vector<Course> courses(machine.slot_count);
  const bool is_undated = machine.slots.Count() > 0 && !machine.HasDatedTelemetry();
  if (courses.empty() || (is_undated && machine.Track().clock == telemetry::Clock::kNone)) return courses;
  const std::optional<Interval> period = is_undated ? machine.Track().Whole() : options.period;
  if (!period) return courses;
  const std::optional<Interval> recorded = !machine.has_records || is_undated ? std::nullopt : cluster.jobs_span;
  std::vector<TimeNs> cuts = {period->from, period->until};
  if (recorded) cuts.insert(cuts.end(), {recorded->from, recorded->until});
  const Interval logged = machine.HasDatedTelemetry() ? period->Within(machine.Track().Whole()) : Interval();
  for (std::size_t step = 0; !logged.Empty() && step <= options.steps; ++step)
    cuts.push_back(StepEdge(logged, step, options.steps));
  const auto slots = MeasureStretches(machine, is_undated ? *period : options.whole.value_or(*period), cuts, claimants);
  for (std::size_t slot = 0; slot < slots.size(); ++slot) {
    courses[slot] = CourseOf(slots[slot], recorded, *period, options.steps);
    if (is_undated) courses[slot].phases.clear();
  }
  return courses;
}

}  // namespace gputriage::ledger
