#include "stats/counts.h"

#include <algorithm>
#include <limits>

#include "stats/distributions.h"

namespace gputriage::stats {
namespace {

constexpr double kTail = 0.025;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

double Odds(double share) { return share < 1 ? share / (1 - share) : kInfinity; }

}  // namespace

Interval PoissonInterval(std::uint64_t count) {
  const auto events = static_cast<double>(count);
  return {count == 0 ? 0 : GammaQuantile(kTail, events), GammaQuantile(1 - kTail, events + 1)};
}

double PoissonUpperBound(std::uint64_t count) { return GammaQuantile(1 - 2 * kTail, static_cast<double>(count) + 1); }

Interval ProportionInterval(std::uint64_t successes, std::uint64_t trials) {
  const auto hits = static_cast<double>(std::min(successes, trials));
  const double misses = static_cast<double>(trials) - hits;
  return {hits == 0 ? 0 : BetaQuantile(kTail, hits, misses + 1),
          misses == 0 ? 1 : BetaQuantile(1 - kTail, hits + 1, misses)};
}

RateRatio CompareRates(std::uint64_t count_a, double exposure_a, std::uint64_t count_b, double exposure_b) {
  RateRatio result{.ratio = std::nullopt, .interval = {0, kInfinity}};
  if (exposure_a <= 0 || exposure_b <= 0) return result;
  const double scale = exposure_b / exposure_a;
  const Interval share = ProportionInterval(count_a, count_a + count_b);
  result.interval = {Odds(share.low) * scale, Odds(share.high) * scale};
  if (count_b > 0) result.ratio = static_cast<double>(count_a) / static_cast<double>(count_b) * scale;
  return result;
}

double BinomialTail(std::uint64_t at_least, std::uint64_t trials, double probability) {
  if (at_least == 0) return 1;
  if (at_least > trials) return 0;
  return BetaCdf(std::clamp(probability, 0.0, 1.0), static_cast<double>(at_least),
                 static_cast<double>(trials - at_least + 1));
}

}  // namespace gputriage::stats
