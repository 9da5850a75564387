#pragma once

#include <vector>

#include "diagnose/cluster/physics.h"
#include "diagnose/cluster/plan.h"
#include "support/scratch_dir.h"

namespace gputriage::test::cluster {

enum class Counters { kWithReasons, kExporterDefaults };

// Writes the inventory, sacct's output, the syslog and the traces.
void WriteRecords(const Plan& plan, const ScratchDir& dir);

// Writes, or replaces, a table of dcgm-exporter's series.
void WriteTelemetry(const std::vector<Sample>& samples, Counters counters, const ScratchDir& dir);

}  // namespace gputriage::test::cluster
