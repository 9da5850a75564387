#pragma once

#include "report/view.h"
#include "energy/simulation/study_config.h"

namespace gputriage::views {

report::View SimulateView(const simulation::Study& study, const simulation::StudyConfig& config);

}  // namespace gputriage::views
