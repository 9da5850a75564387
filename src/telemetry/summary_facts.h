#pragma once

#include "telemetry/summary.h"

namespace gputriage::telemetry {

// Keeps the facts on the summary, and takes from them the figures that the samples did not give.
void CompleteFromFacts(const RunFacts& facts, RunSummary& summary);

}  // namespace gputriage::telemetry
