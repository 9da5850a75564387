#include "ledger/slot_matcher.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <tuple>
#include <utility>

namespace gputriage::ledger {
namespace {

// A job takes a while to reach its GPUs, and lets go of them at once.
constexpr double kStartUpS = 300;
constexpr double kWindDownS = 60;
constexpr double kLeastFit = 0.5;

class SlotMatcher {
 public:
  SlotMatcher(const Machine& machine, std::vector<Stay> stays, SlotCalendar& calendar)
      : activity_(ActivityOf(machine)),
        slack_ns_(FromSeconds(activity_.pace_s + 5)),
        stays_(std::move(stays)),
        calendar_(calendar),
        chosen_(stays_.size()) {
    for (const Stay& stay : machine.stays) edges_.insert(edges_.end(), {stay.when.from, stay.when.until});
    std::ranges::sort(edges_);
  }

  // The best fits are settled first, and narrow the choice for the rest.
  void Match() {
    std::vector<std::tuple<double, std::size_t, std::size_t>> fits;
    for (std::size_t stay = 0; stay < stays_.size(); ++stay) {
      for (std::size_t slot = 0; slot < activity_.slots.size(); ++slot) {
        if (const double fit = Fit(stays_[stay].when, slot); fit >= kLeastFit) fits.emplace_back(-fit, stay, slot);
      }
    }
    std::ranges::sort(fits);
    const std::vector<bool> is_twin = FindTwins();
    for (const auto& [misfit, stay, slot] : fits) {
      if (chosen_[stay].size() == stays_[stay].gpus || !calendar_.IsFree(slot, stays_[stay].when)) continue;
      calendar_.Take(slot,
                     {stays_[stay].when, stays_[stay].run, is_twin[stay] ? Holding::kUnknown : Holding::kInferred});
      chosen_[stay].push_back(slot);
    }
    for (std::size_t stay = 0; stay < stays_.size(); ++stay) {
      const std::size_t lacking = stays_[stay].gpus - chosen_[stay].size();
      const std::vector<std::size_t> unexplained =
          lacking > 0 ? UnexplainedWork(stays_[stay].when) : std::vector<std::size_t>();
      const bool is_guess = is_twin[stay] || unexplained.size() > lacking;
      for (std::size_t gpu = 0; gpu < lacking; ++gpu) {
        if (gpu < unexplained.size()) {
          calendar_.Take(unexplained[gpu],
                         {stays_[stay].when, stays_[stay].run, is_guess ? Holding::kUnknown : Holding::kInferred});
        } else {
          TakeAnother(stays_[stay], is_guess);
        }
      }
    }
  }

 private:
  // Whether a use goes on across `time`, where no other job's start or end could hide a change of hands.
  bool RunsAcross(std::span<const Interval> uses, TimeNs time) const {
    const Interval around = Interval{time, time}.Widened(slack_ns_);
    const std::span<const Interval> near = Overlapping(uses, around);
    if (near.size() != 1 || near[0].Within(around) != around) return false;
    const Interval handover = around.Widened(slack_ns_);
    return std::ranges::upper_bound(edges_, handover.until) - std::ranges::lower_bound(edges_, handover.from) < 2;
  }

  double Fit(const Interval& when, std::size_t slot) const {
    const std::vector<Interval>& all = activity_.slots[slot].uses;
    // A reading stands until the next, so the last job's use may reach into this one.
    const Interval inside{when.from + std::min(slack_ns_, (when.until - when.from) / 2), when.until};
    const std::span<const Interval> uses = Overlapping(all, inside);
    if (uses.empty()) return 0;
    const auto nearness = [&](TimeNs late_ns, double usual_s) {
      return late_ns < -slack_ns_ ? 0 : std::exp(-std::max(0.0, ToSeconds(late_ns - slack_ns_)) / usual_s);
    };
    const double used_share = SharedS(uses, when) / std::max(1.0, SharedS(activity_.observed, when));
    return used_share + nearness(uses.front().from - when.from, kStartUpS) +
           1.5 * nearness(when.until - uses.back().until, kWindDownS) - (RunsAcross(all, when.from) ? 2 : 0) -
           (RunsAcross(all, when.until) ? 2 : 0);
  }

  // Jobs that the telemetry sees start and end together cannot be told apart, which matters if their GPUs differ.
  std::vector<bool> FindTwins() const {
    std::vector<bool> is_twin(stays_.size());
    if (activity_.observed.empty()) return is_twin;
    const Interval seen{activity_.observed.front().from, activity_.observed.back().until};
    for (std::size_t first = 0; first < stays_.size(); ++first) {
      const Interval when = stays_[first].when.Within(seen);
      if (when.Empty() || is_twin[first]) continue;
      std::vector<std::size_t> twins;
      std::size_t gpus = 0;
      for (std::size_t i = first; i < stays_.size() && stays_[i].when.from <= when.from + slack_ns_; ++i) {
        if (std::abs(stays_[i].when.Within(seen).until - when.until) > slack_ns_) continue;
        twins.push_back(i);
        gpus += stays_[i].gpus;
      }
      if (twins.size() < 2 || WorkAlike(when, gpus)) continue;
      for (const std::size_t i : twins) is_twin[i] = true;
    }
    return is_twin;
  }

  // Whether the `gpus` slots that fit `when` best were at work for about the same time.
  bool WorkAlike(const Interval& when, std::size_t gpus) const {
    constexpr double kAlikeWithin = 0.1;
    std::vector<std::pair<double, double>> slots;
    for (std::size_t slot = 0; slot < activity_.slots.size(); ++slot) {
      const double fit = Fit(when, slot);
      slots.emplace_back(fit, fit >= kLeastFit ? SharedS(activity_.slots[slot].at_work, when) : 0);
    }
    std::ranges::sort(slots, std::greater());
    slots.resize(std::min(gpus, slots.size()));
    const auto [least, most] = std::ranges::minmax(slots, std::less(), &std::pair<double, double>::second);
    return most.second - least.second <= kAlikeWithin * when.DurationS() + ToSeconds(slack_ns_);
  }

  // The free slots that worked for most of the time. A job is not called idle beside work that nobody else can have
  // done.
  std::vector<std::size_t> UnexplainedWork(const Interval& when) const {
    std::vector<std::size_t> slots;
    for (std::size_t slot = 0; slot < activity_.slots.size(); ++slot) {
      if (calendar_.IsFree(slot, when) &&
          2 * SharedS(activity_.slots[slot].at_work, when) > SharedS(activity_.observed, when) + ToSeconds(slack_ns_))
        slots.push_back(slot);
    }
    return slots;
  }

  // A GPU that its job never used is any that lay unused. Where none did, the match is a guess.
  void TakeAnother(const Stay& stay, bool is_guess) {
    constexpr double kMostUsedShare = 0.1;
    std::vector<std::tuple<bool, double, std::size_t>> slots;
    for (std::size_t slot = 0; slot < activity_.slots.size(); ++slot)
      slots.emplace_back(!calendar_.IsFree(slot, stay.when), SharedS(activity_.slots[slot].uses, stay.when), slot);
    std::ranges::sort(slots);
    const bool is_only_choice = !std::get<0>(slots[0]) && (slots.size() == 1 || std::get<0>(slots[1]));
    std::vector<Interval> wanted = {stay.when};
    for (const auto& [is_taken, used_s, slot] : slots) {
      for (const Interval& part : std::exchange(wanted, {})) {
        double free_used_s = 0;
        for (const Interval& free : calendar_.FreeParts(slot, part))
          free_used_s += SharedS(activity_.slots[slot].uses, free);
        const bool is_unused = free_used_s <= kMostUsedShare * stay.when.DurationS() + ToSeconds(slack_ns_);
        const Holding holding = !is_guess && (is_unused || is_only_choice) ? Holding::kInferred : Holding::kUnknown;
        std::ranges::copy(calendar_.Take(slot, {part, stay.run, holding}), std::back_inserter(wanted));
      }
    }
  }

  Activity activity_;
  TimeNs slack_ns_;
  std::vector<Stay> stays_;
  SlotCalendar& calendar_;
  std::vector<std::vector<std::size_t>> chosen_;
  std::vector<TimeNs> edges_;
};

}  // namespace

void MatchSlots(const Machine& machine, std::vector<Stay> stays, SlotCalendar& calendar) {
  SlotMatcher(machine, std::move(stays), calendar).Match();
}

}  // namespace gputriage::ledger
