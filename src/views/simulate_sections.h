#pragma once

#include <vector>

#include "energy/simulation/study.h"
#include "report/view.h"

namespace gputriage::views {

std::vector<report::Section> StudySections(const simulation::Study& study, const serving::LatencyTargets& targets);

}  // namespace gputriage::views
