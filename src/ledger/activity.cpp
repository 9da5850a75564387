#include "ledger/activity.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace gputriage::ledger {
namespace {

void Extend(std::vector<Interval>& intervals, const Interval& when, bool is_new = false) {
  if (is_new || intervals.empty() || intervals.back().until < when.from) intervals.push_back(when);
  intervals.back().until = when.until;
}

}  // namespace

double EmptyMemoryMib(const telemetry::DeviceDigest& device) {
  const double least_mib = device[Metric::kMemUsedMib].Min().value_or(0);
  return kMemoryInUseMib + (least_mib <= kMostReservedMib ? least_mib : 0);
}

Activity ActivityOf(const Machine& machine) {
  constexpr float kMemoryJump = 0.1F;
  Activity activity{.slots = std::vector<SlotActivity>(machine.slot_count)};
  if (!machine.HasDatedTelemetry()) return activity;
  const telemetry::Track& track = machine.Track();
  activity.pace_s = PaceS(track);
  std::vector<double> empty_mib;
  for (const telemetry::DeviceDigest& device : track.devices) empty_mib.push_back(EmptyMemoryMib(device));
  std::vector<float> memories_mib(machine.slots.Count());
  for (telemetry::RoundReader round(track); round.Next();) {
    Extend(activity.observed, round.When());
    for (std::size_t slot = 0; slot < machine.slots.Count(); ++slot) {
      const std::uint32_t card = CardIn(machine.slots.cards[slot], round);
      const float memory_mib = round[card][Metric::kMemUsedMib];
      const float before_mib = std::exchange(memories_mib[slot], memory_mib);
      const bool is_at_work = round[card].IsAtWork();
      if (is_at_work) Extend(activity.slots[slot].at_work, round.When());
      if (is_at_work || memory_mib > empty_mib[card])
        Extend(activity.slots[slot].uses, round.When(),
               std::abs(memory_mib - before_mib) > kMemoryJump * std::max(memory_mib, before_mib));
    }
  }
  return activity;
}

std::span<const Interval> Overlapping(std::span<const Interval> intervals, const Interval& when) {
  const auto first = std::ranges::upper_bound(intervals, when.from, std::less(), &Interval::until);
  return {first, std::ranges::lower_bound(first, intervals.end(), when.until, std::less(), &Interval::from)};
}

double SharedS(std::span<const Interval> intervals, const Interval& when) {
  double shared_s = 0;
  for (const Interval& interval : Overlapping(intervals, when)) shared_s += interval.Within(when).DurationS();
  return shared_s;
}

}  // namespace gputriage::ledger
