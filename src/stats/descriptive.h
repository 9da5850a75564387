#pragma once

#include <optional>
#include <span>
#include <vector>

namespace gputriage::stats {

struct Interval {
  double low = 0;
  double high = 0;
};

// These give NaN for too few values.
double Mean(std::span<const double> values);
double StandardDeviation(std::span<const double> values);  // of a sample
// Interpolates between the two nearest values, as R and NumPy do by default.
double Quantile(std::vector<double> values, double share);
double Median(std::vector<double> values);
// The lower and the higher of the middle two: always one of the values.
double LowMedian(std::vector<double> values);
double HighMedian(std::vector<double> values);
// The median distance from `centre`, scaled to equal the standard deviation of normal values. Outliers barely move it.
double RobustDeviation(std::vector<double> values, double centre);

// Pearson's r. Nothing for fewer than three pairs, or when either side is constant.
std::optional<double> Correlation(std::span<const double> x, std::span<const double> y);

// The 95% interval of the mean of independent values, by Student's t. Nothing for fewer than two.
std::optional<Interval> MeanInterval(std::span<const double> values);

}  // namespace gputriage::stats
