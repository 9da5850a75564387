#pragma once

#include <optional>
#include <vector>

#include "thermal/assessment.h"
#include "thermal/load_profile.h"

// The working state of AssessCooling. A GPU's rise above its node's base is taken as resistance x power, and the
// logarithm of the resistance as node + slot + the GPU's own part.

namespace gputriage::thermal {

// What its slot and its node say that a GPU's resistance should be.
struct Expectation {
  std::optional<double> log_resistance;
  double error = 0;             // the standard error of that
  double peer_power_w = 0;      // of the GPUs that it rests on
  std::optional<double> limit;  // a larger excess is a fault; unset where none could be told from a slot's effect
};

struct NodeState {
  HostProfile profile;
  NodeAssessment result;
  double base_offset_c = 0;  // the base temperature, above the inlet where that is measured
  double base_error_c = 0;
  std::vector<std::optional<double>> log_resistance;
  std::vector<double> slot_effect;
  std::vector<Expectation> expected;

  double RiseC(const OperatingPoint& point) const { return point.temp_c - point.inlet_c - base_offset_c; }
  // Loaded, and warm enough for a ratio of rises to mean something.
  bool IsComparable(std::size_t gpu) const;
  // Observed for long enough that a job's start or end cannot pass for bad cooling.
  bool IsLasting(std::size_t gpu) const;
};

// Sets expectations from the slot pattern of `nodes`, which are of one model and size, for those that follow it.
void ExpectFromPeers(const std::vector<NodeState*>& nodes);
// Sets them from the node's own groups of alike GPUs.
void ExpectFromGroups(NodeState& node);

// Fills in the result's GPUs, and its spread.
void JudgeGpus(NodeState& node);
void SplitSpread(NodeState& node);
// Compares each whole node with the others.
void JudgeNodes(const std::vector<NodeState*>& nodes);

}  // namespace gputriage::thermal
