#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "ledger/cluster.h"
#include "ledger/episodes.h"
#include "ledger/freeze_watch.h"
#include "ledger/waste_watch.h"

namespace gputriage::ledger {

struct Flagging {
  double known_s = 0;  // for which the reason was reported, on or off
  std::uint64_t readings = 0;
  std::vector<Episode> episodes;
};

// A GPU's time under load, in the readings that have its clock and its power.
struct Load {
  double duration_s = 0;
  std::uint64_t readings = 0;
  double lowest_clock_mhz = INFINITY;
  double highest_clock_mhz = 0;
  // The median, while nothing that the GPU reports held it back. 0 if something always did.
  double usual_clock_mhz = 0;
  double usual_power_w = 0;
};

struct GpuSurvey {
  Flagging thermal;
  Flagging hardware;
  std::optional<SlowdownPoint> slowdown;
  std::vector<Episode> near_slowdown;
  double past_slowdown_s = 0;
  std::vector<Freeze> freezes;
  Load load;
  Spells spells;
};

// A slot that gave no true reading while its host went on reporting.
struct Silence {
  std::uint32_t slot = 0;
  std::uint32_t device = 0;     // the card that was in it
  std::vector<Interval> spans;  // the host's own gaps lie between them
  std::uint64_t rounds = 0;
  bool is_stale = false;
  std::optional<TimeNs> returned;

  Interval When() const { return {spans.front().from, spans.back().until}; }
  double DurationS() const;
};

// What one pass over every sample of a host shows, with no other evidence.
struct Survey {
  double pace_s = 0;
  std::vector<GpuSurvey> gpus;  // for each device of the track
  std::vector<Silence> silences;
  std::vector<Interval> observed;  // between the gaps
  std::vector<Interval> gaps;      // from the last reading before each to the first after it
};

Survey SurveyHost(const Machine& machine);

// The power limit is below what it is on like GPUs, or on this one at other times.
inline bool IsLowered(double limit_w, double usual_limit_w) { return limit_w < 0.97 * usual_limit_w; }

}  // namespace gputriage::ledger
