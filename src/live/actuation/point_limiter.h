#pragma once

#include <deque>
#include <optional>
#include <utility>

#include "live/actuation/actuator_config.h"

namespace gputriage::live {

// Keeps a point within its limits, and its movements in any minute, added up, within its rate.
class PointLimiter {
 public:
  // The allowed value nearest to `wanted`, or `present` for no move. Throws SystemError for a `wanted` that is no
  // number, and for a point so far outside its limits that the rate allows no value within them.
  double Next(const PointConfig& point, double present, double wanted, double now_s);
  // Counts movements as they are seen, so a refused write costs nothing and a late one is not missed.
  void Saw(double value, double now_s);

 private:
  std::optional<double> last_;
  std::deque<std::pair<double, double>> moves_;  // time and size
};

}  // namespace gputriage::live
