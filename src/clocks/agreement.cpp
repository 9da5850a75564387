#include "clocks/agreement.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "stats/counts.h"

namespace gputriage::clocks {
namespace {

using Verdict = Agreement::Verdict;

constexpr double kFalseAlarm = 1e-4 / (2 * kMostSteps);  // at any one offset
constexpr double kFalseAgreement = 1e-3;
constexpr std::size_t kLeastFaults = 3;
constexpr std::size_t kLeastEdges = 7;  // more than three jobs have
constexpr std::size_t kLeastEdgesToDoubt = 4;
constexpr std::size_t kLeastRegularEdges = 12;

Tally TallyAt(std::span<const Mark> marks, int steps) {
  Tally tally;
  for (const Mark& mark : marks) tally.Add(mark, steps);
  return tally;
}

// What the hits at one offset are made of.
struct Hits {
  std::size_t starts = 0;
  std::size_t ends = 0;
  std::size_t stray_edges = 0;
  std::size_t stray_faults = 0;
  std::size_t spills = 0;
  // What recurs daily is one coincidence, so these are counted by their time of day.
  std::set<std::pair<MarkKind, TimeNs>> edge_times;
  std::set<TimeNs> fault_times;

  Hits(std::span<const Mark> marks, int steps) {
    for (const Mark& mark : marks) {
      spills += mark.spills.Has(steps) ? 1 : 0;
      if (!mark.hits.Has(steps)) continue;
      (mark.kind == MarkKind::kFault ? stray_faults : stray_edges) += mark.strays.Has(steps) ? 1 : 0;
      if (mark.kind == MarkKind::kFault) {
        fault_times.insert(mark.time % kNsPerDay / (60 * kNsPerSecond));
      } else {
        ++(mark.kind == MarkKind::kJobStart ? starts : ends);
        edge_times.emplace(mark.kind, mark.time % kNsPerDay / kStepNs);
      }
    }
  }

  std::size_t Edges() const { return starts + ends; }
  // Jobs that idle at first or hang at last move one edge only.
  bool BothEdges() const { return Edges() > 0 && 4 * std::min(starts, ends) >= Edges(); }
  // As they stand the records leave work outside any job, and at this offset they do not.
  bool MendsStrayWork() const {
    return stray_edges >= 2 && 4 * stray_edges >= Edges() && (BothEdges() || 4 * spills <= Edges());
  }
};

// Things that keep a timetable meet far more often than at random, and again at offsets whole hours from this one.
bool BeatsTimetable(std::span<const Mark> marks, int steps, const Tally& tally, double false_alarm) {
  Tally others;
  for (int other = -kMostSteps; other <= kMostSteps; ++other) {
    if (other == steps || (other - steps) % kStepsPerHour != 0) continue;
    Tally again;  // of the marks that hit
    for (const Mark& mark : marks) {
      others.Add(mark, other);
      if (mark.hits.Has(steps)) again.Add(mark, other);
    }
    if (2 * again.hits > tally.hits && 4 * again.Excess() > 3 * (static_cast<double>(again.seen) - again.by_chance))
      return false;
  }
  return others.hits == 0 ||
         stats::BinomialTail(tally.hits, tally.seen,
                             static_cast<double>(others.hits) / static_cast<double>(others.seen)) <= false_alarm;
}

// A part that was picked for its misses has to show more.
Agreement FindOffset(std::span<const Mark> marks, bool picked, double false_alarm) {
  int steps = 0;
  Tally best;
  for (int other = -kMostSteps; other <= kMostSteps; ++other) {
    // No zone is nearer to UTC than an hour, and a collective often hangs for half of one.
    if (std::abs(other) < kStepsPerHour) continue;
    const Tally tally = TallyAt(marks, other);
    if (tally.Excess() > best.Excess()) std::tie(steps, best) = std::pair(other, tally);
  }
  if (best.Probability() > false_alarm || 3 * TallyAt(marks, 0).Excess() > best.Excess()) return {};
  // A delay of less than an hour may be what fits.
  for (int near = 1 - kStepsPerHour; near < kStepsPerHour; ++near) {
    if (TallyAt(marks, near).Excess() > 2 * best.Excess()) return {};
  }
  const Hits hits(marks, steps);
  const bool irregular = BeatsTimetable(marks, steps, best, false_alarm);
  const bool many_edges = irregular && hits.edge_times.size() >= kLeastEdges;
  const bool many_faults = irregular && hits.fault_times.size() >= kLeastFaults && 2 * hits.Edges() < best.hits;
  const bool stray_faults = static_cast<double>(hits.stray_faults) > std::min(2 * best.by_chance, best.Excess() / 2);
  const bool most = 2 * best.hits >= best.seen;
  Verdict verdict = Verdict::kUnknown;
  if (picked) {
    if (most && ((many_edges && hits.BothEdges() && hits.MendsStrayWork()) || (many_faults && stray_faults)))
      verdict = Verdict::kOff;
  } else if ((many_edges && (hits.BothEdges() || hits.MendsStrayWork())) || (many_faults && stray_faults)) {
    verdict = Verdict::kOff;
  } else if (many_faults) {
    verdict = Verdict::kOffOrHung;
  } else if (hits.MendsStrayWork() && hits.BothEdges() && most &&
             hits.Edges() >= (irregular ? kLeastEdgesToDoubt : kLeastRegularEdges)) {
    verdict = Verdict::kOffLoosely;
  }
  return {.verdict = verdict, .steps = steps, .hits = best.hits};
}

// The run of marks that most favours this offset over none.
std::span<const Mark> BestStretch(std::span<const Mark> marks, int steps) {
  std::span<const Mark> best;
  int best_score = 0;
  int score = 0;
  std::size_t first = 0;
  for (std::size_t i = 0; i < marks.size(); ++i) {
    score += marks[i].hits.Has(0) ? (marks[i].hits.Has(steps) ? 0 : -3) : (marks[i].hits.Has(steps) ? 1 : 0);
    if (score <= 0) {
      score = 0;
      first = i + 1;
    } else if (score > best_score) {
      best_score = score;
      best = marks.subspan(first, i + 1 - first);
    }
  }
  return best;
}

std::vector<Mark> OfHostsThatMiss(std::span<const Mark> marks) {
  std::map<std::uint32_t, Tally> by_host;
  for (const Mark& mark : marks) by_host[mark.host].Add(mark, 0);
  std::vector<Mark> missing;
  std::ranges::copy_if(marks, std::back_inserter(missing), [&](const Mark& mark) {
    const Tally& host = by_host.at(mark.host);
    return 4 * host.Excess() <= static_cast<double>(host.seen) - host.by_chance;
  });
  return missing;
}

// Jobs may hang before they fail, and nodes do not. So a smaller offset at which nodes fail speaks against this one.
void DoubtHangs(std::span<const Mark> marks, Agreement& agreement) {
  constexpr int kLongestHangSteps = 3 * kStepsPerHour;
  constexpr std::size_t kLeastPrompt = 2;
  std::size_t most = std::max(kLeastPrompt - 1, CountPrompt(marks, agreement.steps));
  const int found = agreement.steps;
  for (int steps = found - 1; steps >= found - kLongestHangSteps; --steps) {
    const std::size_t prompt = CountPrompt(marks, steps);
    if (prompt <= most) continue;
    most = prompt;
    agreement = {.verdict = steps == 0 ? Verdict::kAgree : Verdict::kOffLoosely, .steps = steps, .hits = prompt};
  }
}

// Jobs on a timetable may all pause at the same point of their run.
bool HasUnevenStarts(std::span<const Mark> marks, int steps) {
  constexpr std::size_t kLeastSpacings = 4;
  constexpr TimeNs kSpacingNs = 5 * kSlipStepNs;
  std::map<std::uint32_t, TimeNs> latest;
  std::set<TimeNs> spacings;
  for (const Mark& mark : marks) {
    if (mark.kind != MarkKind::kJobStart) continue;
    const auto [before, is_first] = latest.try_emplace(mark.host, mark.time);
    const TimeNs spacing_ns = mark.time - std::exchange(before->second, mark.time);
    if (!is_first && mark.hits.Has(steps)) spacings.insert(spacing_ns / kSpacingNs);
  }
  return spacings.size() >= kLeastSpacings;
}

}  // namespace

std::size_t CountPrompt(std::span<const Mark> marks, int steps) {
  return static_cast<std::size_t>(
      std::ranges::count_if(marks, [&](const Mark& mark) { return mark.prompt.Has(steps); }));
}

Agreement JudgeSlip(std::span<const Mark> marks, bool by_faults) {
  constexpr int kLeastSlipSteps = 5;
  std::vector<int> fitting;  // readings are coarse, so several offsets may fit alike
  Tally best;
  // A failure that follows its error late may be a hang. One that precedes it cannot be.
  for (int steps = -kMostSteps; steps <= (by_faults ? 0 : kMostSteps); ++steps) {
    const Tally tally = TallyAt(marks, steps);
    if (std::abs(steps) < kLeastSlipSteps || tally.hits < best.hits) continue;
    if (tally.hits > best.hits) fitting.clear();
    best = tally;
    fitting.push_back(steps);
  }
  if (best.Probability() > kFalseAlarm || 2 * best.hits < best.seen || 3 * TallyAt(marks, 0).Excess() > best.Excess())
    return {};
  const int steps = fitting[fitting.size() / 2];
  const Hits hits(marks, steps);
  const bool is_shown =
      by_faults ? hits.fault_times.size() >= kLeastFaults
                : hits.BothEdges() && hits.Edges() >= kLeastEdgesToDoubt &&
                      (hits.MendsStrayWork() || (hits.Edges() >= kLeastEdges && HasUnevenStarts(marks, steps)));
  if (!is_shown) return {};
  return {.verdict = Verdict::kOffLoosely, .steps = steps, .step_ns = kSlipStepNs, .hits = best.hits};
}

void Tally::Add(const Mark& mark, int steps) {
  if (!mark.seen.Has(steps)) return;
  ++seen;
  hits += mark.hits.Has(steps) ? 1 : 0;
  by_chance += mark.chance;
}

double Tally::Probability() const {
  return Excess() <= 0 ? 1 : stats::BinomialTail(hits, seen, by_chance / static_cast<double>(seen));
}

Agreement JudgeAgreement(std::vector<Mark> marks) {
  Agreement whole = FindOffset(marks, false, kFalseAlarm);
  if (whole.Differs()) DoubtHangs(marks, whole);
  // Clocks may agree for half of the year, as London's do with UTC.
  for (const int steps : {kStepsPerHour, -kStepsPerHour}) {
    if (!whole.Differs())
      whole = FindOffset(BestStretch(marks, steps), true, kFalseAlarm / static_cast<double>(marks.size() + 1));
  }
  if (!whole.Differs()) {
    std::vector<Mark> missing = OfHostsThatMiss(marks);
    if (Agreement part = FindOffset(missing, true, kFalseAlarm); part.Differs()) {
      part.some_hosts_only = true;
      part.marks = std::move(missing);
      return part;
    }
    whole = {.verdict = TallyAt(marks, 0).Probability() <= kFalseAgreement ? Verdict::kAgree : Verdict::kUnknown};
  }
  whole.marks = std::move(marks);
  return whole;
}

}  // namespace gputriage::clocks
