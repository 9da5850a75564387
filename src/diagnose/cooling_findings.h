#pragma once

#include <vector>

#include "model/finding.h"
#include "thermal/assessment.h"

namespace gputriage::diagnose {

// What the rate of false warnings is set for. Per fleet is stricter: a GPU that is only just over its limit is a hint.
enum class FalseAlarms { kPerGpu, kPerFleet };

// Adds hot GPUs, hot nodes and creeping resistance. Where a GPU or node already has a finding that heat explains, the
// two become one.
std::vector<Check> CheckCooling(const std::vector<thermal::NodeAssessment>& nodes, std::vector<Finding>& findings,
                                FalseAlarms false_alarms);

Finding CreepFinding(const thermal::NodeAssessment& node, const GpuIdentity& gpu, const ThermalCreep& creep);

}  // namespace gputriage::diagnose
