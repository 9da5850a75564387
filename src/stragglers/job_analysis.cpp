#include "stragglers/job_analysis.h"

#include <array>

namespace gputriage::stragglers {

std::string_view Name(Verdict verdict) {
  constexpr std::array kNames = {"straggling", "healthy", "inconclusive"};
  return kNames[static_cast<std::size_t>(verdict)];
}

std::string_view Name(Method method) {
  constexpr std::array kNames = {"operation_replay", "kernel_replay", "barrier_replay", "flight_recorder"};
  return kNames[static_cast<std::size_t>(method)];
}

std::string_view Name(CauseKind kind) {
  constexpr std::array kNames = {"slow_worker", "slow_host", "slow_link", "sequence_length", "last_stage", "gc"};
  return kNames[static_cast<std::size_t>(kind)];
}

}  // namespace gputriage::stragglers
