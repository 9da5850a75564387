#pragma once

#include <string>
#include <vector>

#include "telemetry/digest.h"

namespace gputriage::telemetry {

// Whether Cleanse could change the track. It then needs the track's log.
bool NeedsCleansing(const Track& track);

// Takes stray dates, and the stale readings of dead GPUs, out of every figure. Returns the times that were stray.
std::vector<TimeNs> Cleanse(Track& track);

// Removes the tracks that are nothing but a stray date among the others', and returns their hosts.
std::vector<std::string> DropStrayTracks(Fleet& fleet);

// Gives a track that was stored without its samples a log of its buckets' means.
void LogBuckets(Track& track);

}  // namespace gputriage::telemetry
