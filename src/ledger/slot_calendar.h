#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <utility>
#include <vector>

#include "ledger/tenancy.h"

namespace gputriage::ledger {

// Who has been given each of a machine's slots so far.
class SlotCalendar {
 public:
  explicit SlotCalendar(std::size_t slots) : slots_(slots), stated_(slots) {}

  std::vector<Interval> FreeParts(std::size_t slot, const Interval& when) const {
    std::vector<Interval> free;
    TimeNs from = when.from;
    for (auto held = slots_[slot].upper_bound(from); held != slots_[slot].end() && held->second.when.from < when.until;
         ++held) {
      if (held->second.when.from > from) free.push_back({from, held->second.when.from});
      from = held->first;
    }
    if (from < when.until) free.push_back({from, when.until});
    return free;
  }

  // The records of two jobs in a row may overlap by a few seconds.
  bool IsFree(std::size_t slot, const Interval& when) const {
    constexpr double kOverlapS = 30;
    return SharedS(FreeParts(slot, when), when) >= when.DurationS() - std::min(kOverlapS, when.DurationS() / 4);
  }

  // Takes what is free of `wanted`, and returns the rest.
  std::vector<Interval> Take(std::size_t slot, const Tenancy& wanted) {
    std::vector<Interval> rest;
    TimeNs from = wanted.when.from;
    for (const Interval& part : FreeParts(slot, wanted.when)) {
      slots_[slot][part.until] = {part, wanted.run, wanted.holding};
      if (from < part.from) rest.push_back({from, part.from});
      from = part.until;
    }
    if (from < wanted.when.until) rest.push_back({from, wanted.when.until});
    return rest;
  }

  // It may overlap others that are stated, and keeps all the rest out.
  void State(std::size_t slot, const Tenancy& tenancy) {
    stated_[slot].push_back(tenancy);
    Take(slot, {tenancy.when, kStatedRun});
  }

  // The share of the slot that is taken at `time`.
  double Load(std::size_t slot, TimeNs time) const {
    const auto held = slots_[slot].upper_bound(time);
    if (held == slots_[slot].end() || held->second.when.from > time) return 0;
    double load = held->second.run == kStatedRun ? 0 : 1;
    for (const Tenancy& tenancy : stated_[slot]) load += tenancy.when.Contains(time) ? tenancy.share.value_or(1) : 0;
    return load;
  }

  Tenancies Finish() && {
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      for (const auto& [until, tenancy] : slots_[slot]) {
        if (tenancy.run != kStatedRun) stated_[slot].push_back(tenancy);
      }
      std::ranges::stable_sort(stated_[slot], std::less(), &Tenancy::when);
    }
    return std::move(stated_);
  }

 private:
  static constexpr std::uint32_t kStatedRun = std::numeric_limits<std::uint32_t>::max();

  std::vector<std::map<TimeNs, Tenancy>> slots_;  // by end
  Tenancies stated_;
};

}  // namespace gputriage::ledger
