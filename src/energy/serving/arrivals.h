#pragma once

#include <queue>
#include <vector>

#include "base/random.h"
#include "energy/serving/workload.h"

namespace gputriage::serving {

double DurationS(const Workload& workload);

// A workload's requests in order of arrival, made as they are needed: a long run has too many to hold.
class Arrivals {
 public:
  // From `doubled_from_s` on there are twice as many.
  Arrivals(const Workload& workload, std::uint64_t seed, std::optional<double> doubled_from_s = std::nullopt);

  bool Done() const { return done_; }
  const Request& Peek() const { return next_; }
  void Advance();

 private:
  // One shifted copy of a trace.
  struct Copy {
    double arrival_s = 0;
    std::size_t position = 0;
    double shift_s = 0;
    double kept_share = 1;

    bool operator>(const Copy& other) const {
      return std::pair(arrival_s, shift_s) > std::pair(other.arrival_s, other.shift_s);
    }
  };

  void AddCopies(double first_shift_s, double from_s);
  void NextOfTrace();
  void NextOfRates();

  const Workload& workload_;
  Random random_;
  std::optional<double> doubled_from_s_;
  std::priority_queue<Copy, std::vector<Copy>, std::greater<>> copies_;
  std::size_t segment_ = 0;
  double time_s_ = 0;
  Request next_;
  bool done_ = false;
};

}  // namespace gputriage::serving
