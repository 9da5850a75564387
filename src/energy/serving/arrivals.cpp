#include "energy/serving/arrivals.h"

#include <algorithm>
#include <cmath>

namespace gputriage::serving {

double DurationS(const Workload& workload) {
  return workload.rates.empty() ? workload.requests.back().arrival_s + std::ceil(workload.scale) - 1
                                : workload.rates.back().time_s;
}

Arrivals::Arrivals(const Workload& workload, std::uint64_t seed, std::optional<double> doubled_from_s)
    : workload_(workload), random_(seed), doubled_from_s_(doubled_from_s) {
  if (workload.rates.empty()) {
    AddCopies(0, 0);
    if (doubled_from_s) AddCopies(0.5, *doubled_from_s);
  }
  Advance();
}

void Arrivals::AddCopies(double first_shift_s, double from_s) {
  const auto first = std::ranges::lower_bound(workload_.requests, from_s, std::less(), &Request::arrival_s);
  if (first == workload_.requests.end()) return;
  for (int copy = 0; copy < workload_.scale; ++copy) {
    const double shift_s = first_shift_s + copy;
    copies_.push({first->arrival_s + shift_s, static_cast<std::size_t>(first - workload_.requests.begin()), shift_s,
                  workload_.scale - copy});
  }
}

void Arrivals::Advance() { workload_.rates.empty() ? NextOfTrace() : NextOfRates(); }

void Arrivals::NextOfTrace() {
  while (!copies_.empty()) {
    Copy copy = copies_.top();
    copies_.pop();
    next_ = workload_.requests[copy.position];
    next_.arrival_s = copy.arrival_s;
    if (++copy.position < workload_.requests.size()) {
      copy.arrival_s = workload_.requests[copy.position].arrival_s + copy.shift_s;
      copies_.push(copy);
    }
    if (copy.kept_share >= 1 || random_.Uniform() < copy.kept_share) return;
  }
  done_ = true;
}

// Arrivals are drawn at the segment's highest rate and thinned to the rate of their moment.
void Arrivals::NextOfRates() {
  while (segment_ + 1 < workload_.rates.size()) {
    const RatePoint& from = workload_.rates[segment_];
    const RatePoint& to = workload_.rates[segment_ + 1];
    const auto factor = [&](double time_s) { return doubled_from_s_ && time_s >= *doubled_from_s_ ? 2 : 1; };
    const double highest = std::max(from.requests_per_s, to.requests_per_s) * factor(to.time_s);
    time_s_ = highest > 0 ? time_s_ + random_.Exponential(1 / (highest * workload_.scale)) : to.time_s;
    if (time_s_ >= to.time_s) {
      time_s_ = to.time_s;
      ++segment_;
      continue;
    }
    const double rate =
        std::lerp(from.requests_per_s, to.requests_per_s, (time_s_ - from.time_s) / (to.time_s - from.time_s));
    if (random_.Uniform(0, highest) >= rate * factor(time_s_)) continue;
    next_ = workload_.requests[random_.Below(workload_.requests.size())];
    next_.arrival_s = time_s_;
    return;
  }
  done_ = true;
}

}  // namespace gputriage::serving
