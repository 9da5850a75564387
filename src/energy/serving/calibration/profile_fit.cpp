#include "energy/serving/calibration/profile_fit.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "energy/serving/calibration/least_squares.h"
#include "energy/serving/calibration/prediction.h"
#include "energy/serving/calibration/starting_point.h"
#include "energy/serving/profile_file.h"
#include "stats/descriptive.h"

namespace gputriage::serving {
namespace {

constexpr TrialSize kFittingTrial = {.requests = 800, .seed = 1};
constexpr double kUnservableResidual = 3;
// The corrections will take up a batch size's mean residual, so the formula should spend itself on the clock. The rest
// of that mean keeps the formula true where there is no correction.
constexpr double kShareLeftToCorrections = 0.8;

// The positions among all readings of those at one batch size.
struct SizeGroup {
  std::vector<std::size_t> times;
  std::vector<std::size_t> energies;
};

bool HasServing(std::span<const Measurement> points) {
  return std::ranges::count(points, Experiment::kServing, &Measurement::experiment) > 0;
}

// Empty unless the sweep repeats every batch size, and no simulation is fitted that corrections would then shift.
std::map<double, SizeGroup> GroupByBatchSize(std::span<const Measurement> points) {
  std::map<double, SizeGroup> groups;
  std::size_t position = 0;
  for (const Measurement& point : points) {
    for (const Reading& reading : point.readings) {
      if (reading.figure == Figure::kIterationTime) groups[point.batch.tokens].times.push_back(position);
      if (reading.figure == Figure::kIterationEnergy) groups[point.batch.tokens].energies.push_back(position);
      ++position;
    }
  }
  const bool sparse = std::ranges::any_of(groups, [](const auto& entry) { return entry.second.times.size() < 3; });
  if (sparse || HasServing(points)) groups.clear();
  return groups;
}

std::vector<double> LogResiduals(const Profile& profile, std::span<const Measurement> points) {
  std::vector<double> residuals = Predict(profile, points, kFittingTrial).values;
  auto residual = residuals.begin();
  for (const Measurement& point : points) {
    for (const Reading& reading : point.readings) {
      *residual = *residual > 0 ? std::log(*residual / reading.value) : kUnservableResidual;
      ++residual;
    }
  }
  return residuals;
}

// The mean of the middle half: nearly as steady as the mean, and deaf to wild readings.
double Centre(const std::vector<double>& residuals, const std::vector<std::size_t>& positions) {
  if (positions.size() < 3) return 0;
  std::vector<double> values(positions.size());
  std::ranges::transform(positions, values.begin(), [&](std::size_t i) { return residuals[i]; });
  std::ranges::sort(values);
  const std::size_t cut = (values.size() + 1) / 4;
  return stats::Mean(std::span(values).subspan(cut, values.size() - 2 * cut));
}

void Recentre(std::vector<double>& residuals, const std::vector<std::size_t>& positions) {
  const double centre = Centre(residuals, positions);
  for (const std::size_t i : positions) residuals[i] -= kShareLeftToCorrections * centre;
}

// Each kind of experiment has about an equal say, however many rows it has. Tail latencies are the noisiest readings.
std::vector<double> Weights(std::span<const Measurement> points) {
  std::map<Experiment, double> counts;
  for (const Measurement& point : points) ++counts[point.experiment];
  const double even_count = static_cast<double>(points.size()) / static_cast<double>(counts.size());
  std::vector<double> weights;
  for (const Measurement& point : points) {
    for (const Reading& reading : point.readings)
      weights.push_back(std::min(25.0, even_count / counts[point.experiment]) * (reading.quantile > 0.5 ? 0.5 : 1));
  }
  return weights;
}

std::vector<Parameter> FreeParameters(const StartingPoint& start) {
  std::vector<Parameter> free;
  for (const Parameter& parameter : ProfileParameters()) {
    if ((parameter.role == Role::kTime && start.fits_time) || (parameter.role == Role::kIdlePower && start.fits_idle) ||
        (parameter.role == Role::kBusyPower && start.fits_energy))
      free.push_back(parameter);
  }
  return free;
}

Unknown LogUnknown(const Parameter& parameter, const Profile& start) {
  // A logarithm cannot leave zero, so a term that the base hardly has starts at a small share of a usual one.
  const double value = std::max(start.*parameter.member, 1e-3 * Profile().*parameter.member);
  const double low = std::log(std::max(parameter.low, 1e-12)) + 1e-9;
  const double high = std::log(parameter.high) - 1e-9;
  return {std::clamp(std::log(value), low, high), low, high};
}

}  // namespace

FittedProfile FitProfile(std::span<const Measurement> points, const std::optional<Profile>& base) {
  const StartingPoint start = FindStartingPoint(points, base);
  const std::vector<Parameter> free = FreeParameters(start);
  const auto groups = GroupByBatchSize(points);
  const auto profile_at = [&](const std::vector<double>& logs) {
    Profile profile = start.profile;
    for (std::size_t i = 0; i < free.size(); ++i) profile.*free[i].member = std::exp(logs[i]);
    return profile;
  };
  const bool simulated = HasServing(points);
  RobustProblem problem{.weights = Weights(points),
                        .outlier_scale = 0.05,
                        .pull_to_start = 0.002,
                        .difference_step = simulated ? 0.04 : 1e-5,  // a simulated quantile moves in jumps
                        .most_steps = simulated ? 15 : 60};
  problem.residuals = [&](const std::vector<double>& logs) {
    std::vector<double> residuals = LogResiduals(profile_at(logs), points);
    for (const auto& [tokens, group] : groups) {
      Recentre(residuals, group.times);
      Recentre(residuals, group.energies);
    }
    return residuals;
  };
  FittedProfile fit{.assumptions = start.assumptions};
  for (const Parameter& parameter : free) {
    problem.unknowns.push_back(LogUnknown(parameter, start.profile));
    fit.fitted_keys.emplace_back(parameter.key);
  }
  fit.profile = profile_at(Solve(problem));

  const std::vector<double> residuals = LogResiduals(fit.profile, points);
  const auto factor = [&](const auto& positions) {
    return std::clamp(std::exp(-Centre(residuals, positions)), 0.01, 100.0);
  };
  for (const auto& [tokens, group] : groups)
    fit.profile.corrections.push_back({tokens, factor(group.times), factor(group.energies)});
  if (start.fits_time) fit.profile.largest_measured = Predict(fit.profile, points, kFittingTrial).largest;
  return fit;
}

}  // namespace gputriage::serving
