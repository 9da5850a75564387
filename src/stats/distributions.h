#pragma once

// Boost.Math's distributions, kept out of other files because its headers are heavy.

namespace gputriage::stats {

double StudentQuantile(double probability, double degrees);
double GammaQuantile(double probability, double shape);  // of scale 1
double BetaQuantile(double probability, double alpha, double beta);
double BetaCdf(double x, double alpha, double beta);
double ChiSquaredTail(double statistic, double degrees);

}  // namespace gputriage::stats
