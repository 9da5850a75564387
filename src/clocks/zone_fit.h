#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/time_zone.h"
#include "clocks/marks.h"

namespace gputriage::clocks {

// A mark, as evidence on the zone of one of its two sources.
struct Witness {
  const Mark* mark = nullptr;
  bool own = false;  // the mark is in that source; otherwise its trace is
};

struct ZoneFit {
  TimeZone zone;
  std::size_t hits = 0;
  std::vector<double> offsets_h;  // east of UTC, as the witnesses meet them
};

// The real zone that fits clearly better than any other, and about as well as any offset.
std::optional<ZoneFit> FitZone(std::span<const Witness> witnesses);

// Whether a zone that another source is known to be in fits better than UTC. One coincidence can show that.
std::optional<ZoneFit> ConfirmZone(std::span<const Witness> witnesses, const TimeZone& zone);

}  // namespace gputriage::clocks
