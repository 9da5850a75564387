#pragma once

#include "report/view.h"
#include "energy/serving/calibration/calibration.h"

namespace gputriage::views {

report::View CalibrationView(const serving::Calibration& calibration);

}  // namespace gputriage::views
