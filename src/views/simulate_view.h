#pragma once

#include "energy/simulation/study_config.h"
#include "report/view.h"

namespace gputriage::views {

report::View SimulateView(const simulation::Study& study, const simulation::StudyConfig& config);

}  // namespace gputriage::views
