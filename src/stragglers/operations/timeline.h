#pragma once

#include <functional>

#include "stragglers/job_analysis.h"
#include "stragglers/operations/replay.h"

namespace gputriage::stragglers::operations {

// The recorded steps and their ideal replays. Communication is drawn without the wait for its peers.
void DrawTimelines(const JobModel& model, const TypeCosts& ideal,
                   const std::function<void(const TimelineEvent&)>& draw);

}  // namespace gputriage::stragglers::operations
