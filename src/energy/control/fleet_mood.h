#pragma once

#include "energy/control/clock_ladder.h"

namespace gputriage::control {

// What the whole fleet's traffic and budgets mean for each instance.
struct FleetMood {
  double prompt_tokens_per_s = 0;  // expected in the next moments
  double pace = 1;                 // how much slower than their model the instances really are
  // Both are for the typical request, not the 99th percentile.
  double most_backlog_s = 0;
  double most_gap_s = 0;
  double least_share_of_knee = 0;  // an open instance's rung is at least this many times the knee's
  double caution = 0;              // of the more cautious budget
  bool at_full_speed = false;
  bool may_pace = false;
  double highest_rung = kTopRung;  // that the building allows
  bool cooling_is_short = false;
};

}  // namespace gputriage::control
