#pragma once

#include <cstddef>
#include <span>

#include "clocks/marks.h"

namespace gputriage::clocks {

// What some marks show, each at one offset.
struct Tally {
  std::size_t seen = 0;
  std::size_t hits = 0;
  double by_chance = 0;  // the hits to expect

  void Add(const Mark& mark, int steps);
  double Excess() const { return static_cast<double>(hits) - by_chance; }
  // That chance gives this many hits.
  double Probability() const;
};

// What two sources say about each other's clocks.
struct Agreement {
  enum class Verdict {
    kUnknown,
    kAgree,
    kOffOrHung,   // failures follow errors as they would after a long hang
    kOffLoosely,  // they differ, but the evidence is too thin or too regular to say by how much
    kOff,
  };

  Verdict verdict = Verdict::kUnknown;
  int steps = 0;  // the offset that fits best
  TimeNs step_ns = kStepNs;
  std::size_t hits = 0;
  bool some_hosts_only = false;
  std::vector<Mark> marks;  // those that bear on the offset

  bool Differs() const { return verdict > Verdict::kAgree; }
};

Agreement JudgeAgreement(std::vector<Mark> marks);

// Looks for an offset of less than an hour, which is no zone's. The marks count steps of kSlipStepNs.
Agreement JudgeSlip(std::span<const Mark> marks, bool by_faults);

// How many of the marks meet a node's failure at this offset.
std::size_t CountPrompt(std::span<const Mark> marks, int steps);

}  // namespace gputriage::clocks
