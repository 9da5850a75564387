#include "clocks/alignment.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "clocks/agreement.h"

namespace gputriage::clocks {
namespace {

// A source that is not the first choice has to fit by this many more hits.
constexpr std::size_t kClearLead = 2;
// One job may well begin and end without a trace.
constexpr std::size_t kLeastEdgesToMiss = 3;

struct Pair {
  Source marked;
  Source traced;
  Agreement agreement;

  bool Has(Source source) const { return marked == source || traced == source; }
  Source Other(Source source) const { return marked == source ? traced : marked; }
  bool Is(Agreement::Verdict verdict) const { return agreement.verdict == verdict; }
  bool Agrees() const { return Is(Agreement::Verdict::kAgree); }
  bool MayHaveSlipped() const { return Is(Agreement::Verdict::kUnknown) && !agreement.marks.empty(); }
  void Consider(Agreement slip) {
    if (slip.Differs()) agreement = std::move(slip);
  }
};

class Aligner {
 public:
  Aligner(const FaultRecords& records, std::span<const HostLoad> loads, const BySource<Movable>& movable)
      : movable_(movable),
        pairs_{{{Source::kJobs, Source::kTelemetry, JudgeAgreement(MarkJobsInTelemetry(records, loads))},
                {Source::kLogs, Source::kJobs, JudgeAgreement(MarkLogsInJobs(records))},
                {Source::kLogs, Source::kTelemetry, JudgeAgreement(MarkLogsInTelemetry(records, loads))}}} {
    if (pairs_[0].MayHaveSlipped())
      pairs_[0].Consider(JudgeSlip(MarkJobsInTelemetry(records, loads, kSlipStepNs), false));
    if (pairs_[1].MayHaveSlipped()) pairs_[1].Consider(JudgeSlip(MarkLogsInJobs(records, kSlipStepNs), true));
    // A hang is the likelier cause where both zones are known, or where both sources agree with the third.
    const auto agreeing = std::ranges::count_if(pairs_, &Pair::Agrees);
    for (Pair& pair : pairs_) {
      if (pair.Is(Agreement::Verdict::kOffOrHung) &&
          (agreeing == 2 || (Anchored(pair.marked) && Anchored(pair.traced))))
        pair.agreement.verdict = Agreement::Verdict::kUnknown;
    }
  }

  // Sources that agreed before one of them was moved share its zone, however little evidence there is.
  std::optional<Shift> Follow(const TimeZone& zone) const {
    for (const Source source : kSources) {
      if (Anchored(source)) continue;
      const auto pairs = PairsOf(source, [&](const Pair& pair) { return Anchored(pair.Other(source)); });
      if (auto fit = ConfirmZone(Witnesses(source, pairs), zone)) return MakeShift(source, *fit, pairs);
    }
    return std::nullopt;
  }

  // Against the sources whose zone is known, or failing that against one whose zone is not.
  std::optional<Shift> FindShift() const {
    for (const bool anchored : {true, false}) {
      std::optional<Shift> best;
      for (const Source source : kSources) {
        auto pairs = PairsOf(source, [&](const Pair& pair) {
          const bool may_move = pair.agreement.some_hosts_only ? movable_[source] == Movable::kSome : !Anchored(source);
          return may_move && pair.Is(Agreement::Verdict::kOff) && Anchored(pair.Other(source)) == anchored;
        });
        if (!anchored && pairs.size() > 1) pairs = {pairs.front()};
        const std::optional<ZoneFit> fit = FitZone(Witnesses(source, pairs));
        if (fit && (!best || fit->hits > best->fit.hits + best->fit.hits / 50 + kClearLead))
          best = MakeShift(source, *fit, pairs);
      }
      if (best) return best;
    }
    return std::nullopt;
  }

  std::vector<Disagreement> Disagreements() const {
    const bool one_agrees = std::ranges::any_of(pairs_, &Pair::Agrees);
    const bool one_differs = std::ranges::any_of(pairs_, [](const Pair& pair) { return pair.agreement.Differs(); });
    std::vector<Disagreement> found;
    for (const Pair& pair : pairs_) {
      if (pair.agreement.Differs() || (!pair.Agrees() && one_agrees && one_differs)) {
        found.push_back({pair.marked, pair.traced, CauseOf(pair),
                         ToSeconds(pair.agreement.steps * pair.agreement.step_ns) / kSecondsPerHour,
                         pair.agreement.hits});
      }
    }
    return found;
  }

  bool Confirmed() const {
    return std::ranges::all_of(kSources, [&](Source source) {
      return movable_[source] == Movable::kNone || !PairsOf(source, std::mem_fn(&Pair::Agrees)).empty();
    });
  }

  bool LoadShowsNoJobs() const {
    const Pair& pair = pairs_[0];
    if (!pair.Is(Agreement::Verdict::kUnknown) || (Anchored(pair.marked) && Anchored(pair.traced)) ||
        (pairs_[1].Agrees() && pairs_[2].Agrees()))
      return false;
    Tally as_they_stand;
    for (const Mark& mark : pair.agreement.marks) as_they_stand.Add(mark, 0);
    return 2 * as_they_stand.Excess() <= static_cast<double>(as_they_stand.seen) - as_they_stand.by_chance;
  }

 private:
  // Its zone is given, or it agrees with a source whose zone is.
  bool Anchored(Source source) const {
    return movable_[source] == Movable::kNone || std::ranges::any_of(pairs_, [&](const Pair& pair) {
             return pair.Has(source) && pair.Agrees() && movable_[pair.Other(source)] == Movable::kNone;
           });
  }

  std::vector<const Pair*> PairsOf(Source source, const std::function<bool(const Pair&)>& wanted) const {
    std::vector<const Pair*> pairs;
    for (const Pair& pair : pairs_) {
      if (pair.Has(source) && !pair.agreement.marks.empty() && wanted(pair)) pairs.push_back(&pair);
    }
    return pairs;
  }

  static std::vector<Witness> Witnesses(Source source, const std::vector<const Pair*>& pairs) {
    std::vector<Witness> witnesses;
    for (const Pair* pair : pairs) {
      for (const Mark& mark : pair->agreement.marks) witnesses.push_back({&mark, pair->marked == source});
    }
    std::ranges::stable_sort(witnesses, {}, [](const Witness& witness) { return witness.mark->time; });
    return witnesses;
  }

  static Shift MakeShift(Source source, const ZoneFit& fit, const std::vector<const Pair*>& pairs) {
    Shift shift{.source = source, .fit = fit};
    for (const Pair* pair : pairs) shift.against.push_back(pair->Other(source));
    shift.may_include_hang = std::ranges::all_of(pairs, [](const Pair* pair) {
      return !pair->Has(Source::kTelemetry) && pair->Is(Agreement::Verdict::kOff) &&
             CountPrompt(pair->agreement.marks, pair->agreement.steps) == 0;
    });
    return shift;
  }

  Disagreement::Cause CauseOf(const Pair& pair) const {
    using enum Disagreement::Cause;
    if (!pair.agreement.Differs()) return kThroughThird;
    if (pair.Is(Agreement::Verdict::kOffOrHung)) return kMayBeHangs;
    if (pair.agreement.some_hosts_only) return kSomeHostsOnly;
    return Anchored(pair.marked) && Anchored(pair.traced) ? kNothingMayMove : kNoClearZone;
  }

  BySource<Movable> movable_;
  std::array<Pair, 3> pairs_;
};

}  // namespace

Alignment Align(const FaultRecords& records, std::span<const HostLoad> loads, const BySource<Movable>& movable,
                const std::optional<TimeZone>& found) {
  const Aligner aligner(records, loads, movable);
  Alignment alignment{.disagreements = aligner.Disagreements(), .confirmed = aligner.Confirmed()};
  alignment.jobs_unchecked = aligner.LoadShowsNoJobs() && CountJobEdgesSeen(records, loads) >= kLeastEdgesToMiss;
  if (found) alignment.shift = aligner.Follow(*found);
  if (!alignment.shift) alignment.shift = aligner.FindShift();
  return alignment;
}

}  // namespace gputriage::clocks
