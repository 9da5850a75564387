#pragma once

#include <vector>

#include "ingest/track_assembly.h"
#include "telemetry/sample_router.h"

namespace gputriage::ingest {

using TrackEntry = std::map<telemetry::TrackKey, AssembledTrack>::value_type;

// Reads the tracks' sources again and hands their samples to `consume` in time order, under the tracks' host names.
void ReadSorted(const std::vector<InputFile>& files, const std::vector<TrackEntry*>& tracks,
                telemetry::DeviceTable& devices, const telemetry::SampleConsumer& consume);

// Fills in every track that needs sorting.
void DigestUnsorted(const std::vector<InputFile>& files, std::map<telemetry::TrackKey, AssembledTrack>& tracks);

}  // namespace gputriage::ingest
