#pragma once

#include <optional>
#include <span>

#include "model/symptoms.h"

namespace gputriage::diagnose {

struct SlowStretch {
  SlowerSteps steps;
  std::size_t first = 0;  // of the lines
  std::size_t end = 0;
};

// The costliest lasting rise in the time that a step takes.
std::optional<SlowStretch> FindSlowerSteps(std::span<const StepTime> steps);

// Stalls that come back after a steady number of steps, if they take a notable share of the time.
std::optional<PeriodicStalls> FindPeriodicStalls(std::span<const StepTime> steps);

double TotalS(std::span<const StepTime> steps);

}  // namespace gputriage::diagnose
