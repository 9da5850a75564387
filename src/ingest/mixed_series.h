#pragma once

#include <vector>

#include "ingest/formats.h"

namespace gputriage::ingest {

// One export from Prometheus may hold the series of both dcgm-exporter and kube-state-metrics, either far from its
// start. Gives those formats of the file that are `wanted`, telemetry first; or else just `detected`.
std::vector<const KnownFormat*> FormatsWithin(const io::Input& input, const KnownFormat& detected,
                                              const std::vector<InputKind>& wanted);

}  // namespace gputriage::ingest
