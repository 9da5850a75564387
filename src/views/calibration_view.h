#pragma once

#include "energy/serving/calibration/calibration.h"
#include "report/view.h"

namespace gputriage::views {

report::View CalibrationView(const serving::Calibration& calibration);

}  // namespace gputriage::views
