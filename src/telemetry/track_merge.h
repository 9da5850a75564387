#pragma once

#include "telemetry/digest.h"

namespace gputriage::telemetry {

// Of a track's first and last sample.
TimeNs FirstTime(const Track& track);
TimeNs LastTime(const Track& track);

// Adds a track on the same kind of clock that starts after this one ends.
void AppendTrack(Track& track, Track later, std::size_t max_spans);

// Moves every time, for tracks whose start is unknown.
void ShiftTrack(Track& track, TimeNs by_ns);

// True when some device has readings of one metric in both.
bool ShareReadings(const Track& a, const Track& b);

void SortDevices(Track& track);

}  // namespace gputriage::telemetry
