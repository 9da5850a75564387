#include "stats/distributions.h"

#include <boost/math/distributions/students_t.hpp>

namespace gputriage::stats {

double StudentQuantile(double probability, double degrees) {
  return quantile(boost::math::students_t(degrees), probability);
}

}  // namespace gputriage::stats
