#include "stats/distributions.h"

#include <boost/math/distributions/students_t.hpp>
#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/gamma.hpp>

namespace gputriage::stats {

double StudentQuantile(double probability, double degrees) {
  return quantile(boost::math::students_t(degrees), probability);
}

double GammaQuantile(double probability, double shape) { return boost::math::gamma_p_inv(shape, probability); }

double BetaQuantile(double probability, double alpha, double beta) {
  return boost::math::ibeta_inv(alpha, beta, probability);
}

double BetaCdf(double x, double alpha, double beta) { return boost::math::ibeta(alpha, beta, x); }

double ChiSquaredTail(double statistic, double degrees) { return boost::math::gamma_q(degrees / 2, statistic / 2); }

}  // namespace gputriage::stats
