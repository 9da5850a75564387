#pragma once

#include <vector>

#include "report/view.h"
#include "telemetry/summary.h"

namespace gputriage::views {

// A run's own figures under their JSON keys, without its hosts and GPUs.
report::Object RunFigures(const telemetry::RunSummary& run);
// With `hosts` and `gpus`.
report::Object RunData(const telemetry::RunSummary& run);

// A row for each object, with the keys as titles. All must have the same keys as `model`.
report::Table TableOfObjects(const report::Object& model, const std::vector<report::Object>& objects);

}  // namespace gputriage::views
