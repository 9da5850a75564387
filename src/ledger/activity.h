#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ledger/cluster.h"
#include "telemetry/round_reader.h"

namespace gputriage::ledger {

struct SlotActivity {
  std::vector<Interval> at_work;
  std::vector<Interval> uses;  // at work or with memory in use, cut where the memory jumps
};

// When a host's GPUs did something. It grows with the log, so it is worked out for one host at a time, where needed.
struct Activity {
  double pace_s = 0;
  std::vector<Interval> observed;
  std::vector<SlotActivity> slots;
};

Activity ActivityOf(const Machine& machine);

// More than this is some process's memory.
double EmptyMemoryMib(const telemetry::DeviceDigest& device);

// The slot's card that has a reading in this round, or else its latest.
inline std::uint32_t CardIn(const std::vector<std::uint32_t>& cards, const telemetry::RoundReader& round) {
  for (std::size_t i = 0; i + 1 < cards.size(); ++i) {
    if (round[cards[i]].IsLive() && !round[cards.back()].is_fresh) return cards[i];
  }
  return cards.back();
}

// Those of `intervals`, which are in order and apart, that share time with `when`.
std::span<const Interval> Overlapping(std::span<const Interval> intervals, const Interval& when);
double SharedS(std::span<const Interval> intervals, const Interval& when);

}  // namespace gputriage::ledger
