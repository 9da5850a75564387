#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "stragglers/operations/schedule.h"

namespace gputriage::stragglers::operations {

// A worker's operations are priced by kind: their type, except that the one which opens the step stands apart.
inline constexpr std::size_t kKinds = kOperationTypes + 1;
inline constexpr std::size_t kOpeningKind = kOperationTypes;

constexpr OperationType OpeningType(int stage) {
  return stage == 0 ? OperationType::kForward : OperationType::kForwardReceive;
}

// A step's dependency graph, compiled into a program. End times live in registers that are reused, so a replay of a
// million operations stays in the cache.
struct StepGraph {
  struct Node {
    std::uint32_t operation = 0;  // counted through the DP ranks' slots
    std::uint32_t price = 0;      // worker x kKinds + kind
    std::uint32_t end_register = 0;
    std::array<std::uint32_t, 3> after_registers{};  // with repeats; register 0 holds the step's start
  };

  std::vector<Node> nodes;                     // in topological order
  std::vector<std::uint32_t> group_ends;       // the nodes of one rendezvous are neighbours
  std::vector<std::uint32_t> final_registers;  // of the optimizers
  std::uint32_t registers = 0;
};

// Joins a schedule for each DP rank. Those from `last_priced` on share its prices. Throws BrokenStep.
StepGraph BuildStepGraph(std::span<const Schedule* const> schedules, std::size_t last_priced);

}  // namespace gputriage::stragglers::operations
