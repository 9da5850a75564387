#pragma once

#include <string>

#include "thermal/heat_model.h"

namespace gputriage::thermal {

// A fleet's typical GPU, and how its GPUs differ. ModelFileText, in heat_fit.h, writes one.
struct SavedModel {
  HeatModel model;
  double resistance_spread = 0.1;  // standard deviation between GPUs, as a share
  double slowdown_temp_c = 85;
};

// Throws InputError.
SavedModel LoadModelFile(const std::string& path);

}  // namespace gputriage::thermal
