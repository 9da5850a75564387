#include "stats/descriptive.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "stats/distributions.h"

namespace gputriage::stats {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

double SumOfProducts(std::span<const double> x, std::span<const double> y) {
  const double mean_x = Mean(x);
  const double mean_y = Mean(y);
  double sum = 0;
  for (std::size_t i = 0; i < x.size(); ++i) sum += (x[i] - mean_x) * (y[i] - mean_y);
  return sum;
}

double Ranked(std::vector<double>& values, std::size_t rank) {
  if (values.empty()) return kNan;
  std::ranges::nth_element(values, values.begin() + static_cast<std::ptrdiff_t>(rank));
  return values[rank];
}

}  // namespace

double Mean(std::span<const double> values) {
  return values.empty() ? kNan
                        : std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double StandardDeviation(std::span<const double> values) {
  return values.size() < 2 ? kNan : std::sqrt(SumOfProducts(values, values) / static_cast<double>(values.size() - 1));
}

double Quantile(std::vector<double> values, double share) {
  if (values.empty()) return kNan;
  const double position = share * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(position);
  std::nth_element(values.begin(), below, values.end());
  const double fraction = position - std::floor(position);
  return fraction == 0 ? *below : *below + fraction * (*std::min_element(below + 1, values.end()) - *below);
}

double Median(std::vector<double> values) { return Quantile(std::move(values), 0.5); }
double LowMedian(std::vector<double> values) { return Ranked(values, (values.size() - 1) / 2); }
double HighMedian(std::vector<double> values) { return Ranked(values, values.size() / 2); }

double RobustDeviation(std::vector<double> values, double centre) {
  constexpr double kDeviationsPerMedianDistance = 1.4826;
  for (double& value : values) value = std::abs(value - centre);
  return kDeviationsPerMedianDistance * Median(std::move(values));
}

std::optional<double> Correlation(std::span<const double> x, std::span<const double> y) {
  const auto varies = [](std::span<const double> values) {
    return std::ranges::min(values) < std::ranges::max(values);
  };
  if (x.size() < 3 || !varies(x) || !varies(y)) return std::nullopt;
  return SumOfProducts(x, y) / std::sqrt(SumOfProducts(x, x) * SumOfProducts(y, y));
}

std::optional<Interval> MeanInterval(std::span<const double> values) {
  if (values.size() < 2) return std::nullopt;
  const auto count = static_cast<double>(values.size());
  const double half_width = StudentQuantile(0.975, count - 1) * StandardDeviation(values) / std::sqrt(count);
  return Interval{Mean(values) - half_width, Mean(values) + half_width};
}

}  // namespace gputriage::stats
