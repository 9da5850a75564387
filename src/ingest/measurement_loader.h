#pragma once

#include <optional>
#include <vector>

#include "energy/serving/calibration/measurement.h"
#include "ingest/input_files.h"

namespace gputriage::ingest {

// For the measurements whose files do not say.
struct Parallelism {
  std::optional<int> tp;
  std::optional<int> pp;
};

// A benchmark result gets its power from the telemetry in its own folder. Throws InputError rather than return nothing.
std::vector<serving::Measurement> LoadMeasurements(const std::vector<InputFile>& files, Parallelism stated,
                                                   Provenance& provenance);

}  // namespace gputriage::ingest
