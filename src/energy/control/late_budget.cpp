#include "energy/control/late_budget.h"

#include <algorithm>

#include "base/time.h"

namespace gputriage::control {
namespace {

constexpr double kAllowedShare = 0.01;  // the targets are for the 99th percentile
// The rest is kept for peaks that are yet to come, in which even the highest clock makes requests late.
constexpr double kSpentShare = 0.0015;
constexpr double kSavedForS = 900;
constexpr double kLeastFull = 4;
constexpr double kMomentS = 30;
constexpr double kLeastLateToFallBack = 10;
// Of the allowed share.
constexpr double kCautiousFrom = 0.4;
constexpr double kMostCautiousAt = 0.9;
// Trust has to be earned: the account opens as if this many requests had used all that the target allows.
constexpr double kPresumedRequests = 250;

double Kept(double step_s, double memory_s) { return std::max(0.0, 1 - step_s / memory_s); }

}  // namespace

void LateBudget::Add(double requests, double late, double step_s) {
  const auto count = [&](const Tally& tally, double kept) {
    return Tally{kept * tally.requests + requests, kept * tally.late + late};
  };
  moment_ = count(moment_, Kept(step_s, kMomentS));
  day_ = count(day_, Kept(step_s, kSecondsPerDay));
  saving_requests_ = Kept(step_s, kSavedForS) * saving_requests_ + requests;
  if (balance_ < 0) balance_ *= Kept(step_s, kSecondsPerDay);
  balance_ = std::min(Full(), balance_ + kSpentShare * requests - late);
}

double LateBudget::Full() const { return std::max(kLeastFull, kSpentShare * saving_requests_); }

double LateBudget::Boldness() const { return std::max(0.0, balance_ / Full()); }

double LateBudget::Used() const { return day_.late / kAllowedShare / (day_.requests + kPresumedRequests); }

double LateBudget::Caution() const {
  const double used = Used() + kPresumedRequests / (day_.requests + kPresumedRequests);
  return std::clamp((used - kCautiousFrom) / (kMostCautiousAt - kCautiousFrom), 0.0, 1.0);
}

bool LateBudget::IsOverdrawn() const {
  return balance_ < 0 && moment_.late > std::max(kLeastLateToFallBack, kAllowedShare * moment_.requests);
}

void LateBudget::Resume(const Learnt& learnt) {
  saving_requests_ = std::max(0.0, learnt[1]);
  balance_ = std::min(Full(), learnt[0]);
  day_ = {std::max(0.0, learnt[2]), std::max(0.0, learnt[3])};
}

}  // namespace gputriage::control
