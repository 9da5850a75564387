#include "energy/serving/calibration/calibration.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/parallel.h"
#include "energy/serving/calibration/prediction.h"
#include "energy/serving/calibration/starting_point.h"
#include "stats/descriptive.h"

namespace gputriage::serving {
namespace {

constexpr TrialSize kAssessingTrial = {.requests = 4000, .seed = std::uint64_t{1} << 32};
constexpr std::size_t kFolds = 4;
constexpr std::size_t kFewestClocks = 3;
constexpr double kPoorErrorPct = 15;
constexpr double kMostPlausibleGpuW = 1500;
// NVIDIA's clocks are 15 MHz apart. A recording's mean clock wanders by less.
constexpr double kSameClockMhz = 10;

template <typename Test>
ErrorSize SizeOf(const Accuracy& accuracy, Test test) {
  std::vector<double> errors;
  for (const Comparison& comparison : accuracy.comparisons) {
    if (test(comparison)) errors.push_back(std::abs(comparison.error_pct));
  }
  if (errors.empty()) return {};
  return {errors.size(), stats::Mean(errors), stats::Quantile(errors, 0.95)};
}

// Numbers the distinct clocks from 0, lowest first.
std::map<double, std::size_t> RankClocks(std::span<const Measurement> points) {
  std::map<double, std::size_t> ranks;
  for (const Measurement& point : points) ranks[point.clock_mhz] = 0;
  std::size_t count = 0;
  double first_mhz = -kSameClockMhz;
  for (auto& [clock_mhz, rank] : ranks) {
    if (clock_mhz - first_mhz >= kSameClockMhz) {
      first_mhz = clock_mhz;
      ++count;
    }
    rank = count - 1;
  }
  return ranks;
}

Accuracy CrossValidate(std::span<const Measurement> points, const std::optional<Profile>& base, std::size_t folds) {
  const auto ranks = RankClocks(points);
  std::vector<Accuracy> parts(folds);
  ParallelFor(folds, [&](std::size_t fold) {
    std::vector<Measurement> given;
    std::vector<Measurement> hidden;
    for (const Measurement& point : points)
      (ranks.at(point.clock_mhz) % folds == fold ? hidden : given).push_back(point);
    parts[fold] = Assess(FitProfile(given, base).profile, hidden);
  });
  Accuracy all;
  for (const Accuracy& part : parts)
    all.comparisons.insert(all.comparisons.end(), part.comparisons.begin(), part.comparisons.end());
  return all;
}

std::vector<std::string> Warnings(const Calibration& result, std::span<const Measurement> points) {
  std::vector<std::string> warnings;
  const auto warn_if = [&](bool condition, const std::string& text) {
    if (condition) warnings.push_back(text);
  };
  const std::string& base = result.fitted.profile.name;
  warn_if(result.clocks < kFewestClocks,
          "With fewer than three clocks, the effect of the clock is mostly assumed and cannot be cross-validated.");
  warn_if(result.fit.comparisons.size() < 2 * result.fitted.fitted_keys.size(),
          "There are few readings for so many parameters, so the fitted error flatters the profile.");
  warn_if(!result.fit.Time().mean_pct, fmt::format("No latency was measured, so the times are those of {}.", base));
  warn_if(
      !result.fit.Energy().mean_pct,
      fmt::format("No energy was measured, so the power is that of {}. Do not trust savings from this profile.", base));
  warn_if(std::ranges::any_of(std::array{&result.fit, &result.cross_validation, &result.check},
                              [](const Accuracy* accuracy) {
                                return std::max(accuracy->Time().mean_pct, accuracy->Energy().mean_pct) > kPoorErrorPct;
                              }),
          fmt::format("An error is above {}%. Check the units, what is assumed, and that all files are of one model on "
                      "one kind of GPU.",
                      kPoorErrorPct));
  warn_if(HighestPowerW(points) > kMostPlausibleGpuW,
          fmt::format("These figures mean {:.0f} W for one GPU. Check --tp and the units.", HighestPowerW(points)));
  warn_if(
      std::ranges::any_of(
          points, [](const Measurement& point) { return point.experiment == Experiment::kServing && point.pp > 1; }),
      "The serving model does not pass one prompt's chunks through several stages at once, so a pipeline's TTFT cannot "
      "be matched. Fit a sweep instead.");
  return warnings;
}

}  // namespace

ErrorSize Accuracy::Time() const {
  return SizeOf(*this, [](const Comparison& comparison) { return IsTime(comparison.figure); });
}

ErrorSize Accuracy::Energy() const {
  return SizeOf(*this, [](const Comparison& comparison) { return !IsTime(comparison.figure); });
}

ErrorSize Accuracy::Of(Experiment experiment, Figure figure) const {
  return SizeOf(*this, [&](const Comparison& comparison) {
    return comparison.experiment == experiment && comparison.figure == figure;
  });
}

Accuracy Assess(const Profile& profile, std::span<const Measurement> points) {
  const Prediction prediction = Predict(profile, points, kAssessingTrial);
  auto predicted = prediction.values.begin();
  Accuracy accuracy;
  for (const Measurement& point : points) {
    for (const Reading& reading : point.readings) {
      const double error_pct = 100 * (*predicted++ / reading.value - 1);
      accuracy.comparisons.push_back(
          {point.experiment, reading.figure, point.clock_mhz, std::isfinite(error_pct) ? error_pct : 100});
    }
  }
  return accuracy;
}

Calibration Calibrate(std::span<const Measurement> points, std::span<const Measurement> check,
                      const std::optional<Profile>& base) {
  Calibration result{
      .fitted = FitProfile(points, base), .points = points.size(), .clocks = RankClocks(points).rbegin()->second + 1};
  result.fit = Assess(result.fitted.profile, points);
  result.check = Assess(result.fitted.profile, check);
  if (result.clocks >= kFewestClocks)
    result.cross_validation = CrossValidate(points, base, std::min(kFolds, result.clocks));
  result.warnings = Warnings(result, points);
  return result;
}

}  // namespace gputriage::serving
