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
  constexpr std::array kNames = {"slow_worker", "slow_host", "slow_link",   "sequence_length",
                                 "last_stage",  "gc",        "data_loader", "single_stall"};
  return kNames[static_cast<std::size_t>(kind)];
}

std::optional<double> JobAnalysis::StatedSlowdown() const {
  if (causes.empty()) return slowdown;
  const Cause& first = causes.front();
  if (first.kind == CauseKind::kSingleStall) return std::nullopt;
  const bool has_own_gain =
      first.kind == CauseKind::kDataLoader || (!first.ranks.empty() && first.kind <= CauseKind::kSlowHost);
  return has_own_gain && first.speedup ? first.speedup : slowdown;
}

}  // namespace gputriage::stragglers
