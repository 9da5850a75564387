#pragma once

#include <vector>

#include "ingest/formats.h"

namespace gputriage::ingest {

// One export from Prometheus may hold the series of dcgm-exporter, kube-state-metrics and node_exporter, each far from
// its start. Gives those formats of the file that are `wanted`, telemetry first; or else just `detected`.
std::vector<const KnownFormat*> FormatsWithin(const io::Input& input, const KnownFormat& detected,
                                              const std::vector<InputKind>& wanted);

}  // namespace gputriage::ingest
