#pragma once

#include <vector>

#include "report/view.h"
#include "energy/simulation/study.h"

namespace gputriage::views {

std::vector<report::Section> StudySections(const simulation::Study& study, const serving::LatencyTargets& targets);

}  // namespace gputriage::views
