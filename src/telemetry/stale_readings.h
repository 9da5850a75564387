#pragma once

#include "telemetry/digest.h"

namespace gputriage::telemetry {

// After a GPU dies, dcgm-exporter goes on serving its last temperature, power, utilisation and clock.

// Whether the totals leave room for that, or for an error in the Xid gauge. If not, the samples need no look.
bool MayHaveDied(const Track& track);

// Fills in each device's `stale` and `xid_changes` from the track's log.
void FindStaleReadings(Track& track);

}  // namespace gputriage::telemetry
