#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "stragglers/operations/operation_trace.h"

namespace gputriage::stragglers::operations {

// Why a step cannot be replayed, as a clause.
class BrokenStep : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct JobShape {
  int dp_ranks = 0;
  int stages = 0;
  int chunks = 1;  // in each stage
  TypeSet types = 0;
  bool data_parallel = false;  // also with one DP rank, under sequence parallelism

  int Workers() const { return dp_ranks * stages; }
  int Worker(int dp_rank, int stage) const { return dp_rank * stages + stage; }
};

inline constexpr int kNoSlot = -1;

// An operation's place in a schedule.
struct Slot {
  std::int16_t stage = 0;
  OperationType type = OperationType::kForward;
  std::int32_t seq_id = 0;
  std::array<std::int32_t, 3> after{kNoSlot, kNoSlot, kNoSlot};  // no rule gives more predecessors
  std::int32_t peer = kNoSlot;                                   // the other end of a transfer between two stages

  std::strong_ordering operator<=>(const Slot&) const = default;
};

// What one DP rank does in one step, and in which order. Slots are sorted by stage, type and seq_id.
struct Schedule {
  std::vector<int> starts;  // of each stage's run of each type, and then the end
  std::vector<Slot> slots;

  static std::size_t Run(int stage, OperationType type) { return stage * kOperationTypes + Index(type); }
  int First(int stage, OperationType type) const { return starts[Run(stage, type)]; }
  int Count(int stage, OperationType type) const { return starts[Run(stage, type) + 1] - First(stage, type); }

  std::strong_ordering operator<=>(const Schedule&) const = default;
};

// Sorts the rows of one DP rank and step into slot order, and finds their dependencies. Throws BrokenStep.
Schedule BuildSchedule(std::vector<const Operation*>& rows, const JobShape& shape);

}  // namespace gputriage::stragglers::operations
