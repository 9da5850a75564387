#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace gputriage::stragglers {

// In the order of their names, which breaks ties between operations that start together.
enum class OperationType : std::uint8_t {
  kBackward,
  kBackwardReceive,
  kBackwardSend,
  kEmbeddingReduce,
  kForward,
  kForwardReceive,
  kForwardSend,
  kGc,
  kReduceScatter,
  kLayerNormReduce,
  kOptimizer,
  kClip,
  kAllGather,
  kSeparateReduce,
};

inline constexpr auto kOperationNames = std::to_array<std::string_view>(
    {"backward-compute", "backward-recv", "backward-send", "embedding-grads-all-reduce", "forward-compute",
     "forward-recv", "forward-send", "gc", "grads-reduce-scatter", "layernorm-grads-all-reduce", "optimizer",
     "optimizer-clip-main-grad", "params-all-gather", "separate-grads-all-reduce"});
inline constexpr std::size_t kOperationTypes = kOperationNames.size();

constexpr std::size_t Index(OperationType type) { return static_cast<std::size_t>(type); }
constexpr std::string_view Name(OperationType type) { return kOperationNames[Index(type)]; }

// A bit for each type.
using TypeSet = std::uint32_t;

template <typename... Types>
constexpr TypeSet SetOf(Types... types) {
  return ((TypeSet{1} << Index(types)) | ...);
}
constexpr bool Has(TypeSet set, OperationType type) { return (set & SetOf(type)) != 0; }

inline constexpr TypeSet kAllTypes = (TypeSet{1} << kOperationTypes) - 1;
inline constexpr TypeSet kPasses = SetOf(OperationType::kForward, OperationType::kBackward);
inline constexpr TypeSet kComputation = kPasses | SetOf(OperationType::kGc, OperationType::kOptimizer);
inline constexpr TypeSet kCommunication = kAllTypes & ~kComputation;
inline constexpr TypeSet kForwardTransfers = SetOf(OperationType::kForwardSend, OperationType::kForwardReceive);
inline constexpr TypeSet kBackwardTransfers = SetOf(OperationType::kBackwardSend, OperationType::kBackwardReceive);
inline constexpr TypeSet kDataParallelTypes =
    SetOf(OperationType::kAllGather, OperationType::kReduceScatter, OperationType::kSeparateReduce);

}  // namespace gputriage::stragglers
