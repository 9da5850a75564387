#include "thermal/creep.h"

#include <cmath>

#include "stats/descriptive.h"

namespace gputriage::thermal {

std::optional<ThermalCreep> FindCreep(std::span<const double> days, std::span<const double> moves, double rise_c) {
  constexpr std::size_t kLeastPoints = 6;
  constexpr double kLeastCreepDays = 7;
  constexpr double kLeastCreep = 0.06;
  constexpr double kSteadyCorrelation = 0.9;  // one step up in the middle gives 0.87
  if (moves.size() < kLeastPoints || days.back() - days.front() < kLeastCreepDays) return std::nullopt;
  const double r = stats::Correlation(days, moves).value_or(0);
  const double length_days = days.back() - days.front();
  const double gain = r * stats::StandardDeviation(moves) / stats::StandardDeviation(days) * length_days;
  if (r < kSteadyCorrelation || gain < kLeastCreep) return std::nullopt;
  return ThermalCreep{std::expm1(gain), gain * rise_c, length_days};
}

}  // namespace gputriage::thermal
