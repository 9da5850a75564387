#include "stats/survival.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "stats/counts.h"
#include "stats/distributions.h"

namespace gputriage::stats {
namespace {

constexpr double kNormal975 = 1.959963984540054;
constexpr double kRounding = 1e-9;

using Matrix = std::vector<std::vector<double>>;

Interval LogLogInterval(double survival, double greenwood_sum) {
  const double spread = std::exp(kNormal975 * std::sqrt(greenwood_sum) / -std::log(survival));
  return {std::pow(survival, spread), std::pow(survival, 1 / spread)};
}

struct Member {
  Spell spell;
  std::size_t group = 0;
};

// The hypergeometric mean and covariance of the groups' shares of `ended` spells.
void AddMoments(const std::vector<double>& at_risk, double total, double ended, std::vector<double>& expected,
                Matrix& covariance) {
  const double scale = total > 1 ? ended * (total - ended) / (total - 1) : 0;
  for (std::size_t a = 0; a < at_risk.size(); ++a) {
    const double share = at_risk[a] / total;
    expected[a] += ended * share;
    for (std::size_t b = 0; b < at_risk.size(); ++b) {
      covariance[a][b] += scale * share * ((a == b ? 1 : 0) - at_risk[b] / total);
    }
  }
}

// Takes each group's excess given those before it. One that they determine, as the last always is, adds no degree.
void SumSquares(std::vector<double> excess, const Matrix& covariance, LogRank& test) {
  Matrix rest = covariance;
  for (std::size_t pivot = 0; pivot < excess.size(); ++pivot) {
    const double variance = rest[pivot][pivot];
    if (variance <= kRounding * (1 + covariance[pivot][pivot])) continue;
    test.chi_squared += excess[pivot] * excess[pivot] / variance;
    ++test.degrees;
    for (std::size_t a = pivot + 1; a < excess.size(); ++a) {
      const double slope = rest[a][pivot] / variance;
      excess[a] -= slope * excess[pivot];
      for (std::size_t b = pivot + 1; b < excess.size(); ++b) rest[a][b] -= slope * rest[pivot][b];
    }
  }
}

}  // namespace

SurvivalCurve::SurvivalCurve(std::vector<Spell> spells) {
  std::ranges::sort(spells, {}, &Spell::length);
  for (const Spell& spell : spells) lengths_.push_back(spell.length);
  SurvivalPoint point;
  double greenwood_sum = 0;
  for (std::size_t next = 0; next < spells.size();) {
    point.time = spells[next].length;
    point.at_risk = spells.size() - next;
    double ended = 0;
    for (; next < spells.size() && spells[next].length == point.time; ++next) ended += spells[next].ended ? 1 : 0;
    if (ended == 0) continue;
    const auto at_risk = static_cast<double>(point.at_risk);
    point.survival *= 1 - ended / at_risk;
    if (ended < at_risk) {
      greenwood_sum += ended / (at_risk * (at_risk - ended));
      point.interval = LogLogInterval(point.survival, greenwood_sum);
    } else {
      point.interval.low = 0;  // the variance is undefined here; the last upper limit still holds
    }
    steps_.push_back(point);
  }
}

std::optional<SurvivalPoint> SurvivalCurve::At(double time) const {
  const auto after = std::ranges::upper_bound(steps_, time, {}, &SurvivalPoint::time);
  SurvivalPoint point = after == steps_.begin() ? SurvivalPoint{} : *(after - 1);
  point.time = time;
  point.at_risk = static_cast<std::size_t>(lengths_.end() - std::ranges::lower_bound(lengths_, time));
  if (point.at_risk == 0 && point.survival > 0) return std::nullopt;
  // Greenwood's variance is zero before the first ending, which would claim certainty.
  if (after == steps_.begin()) point.interval = ProportionInterval(point.at_risk, point.at_risk);
  return point;
}

std::optional<double> SurvivalCurve::Quantile(double share) const {
  for (const SurvivalPoint& step : steps_) {
    if (step.survival <= 1 - share + kRounding) return step.time;
  }
  return std::nullopt;
}

std::optional<Interval> SurvivalCurve::QuantileInterval(double share) const {
  std::optional<Interval> interval;
  for (const SurvivalPoint& step : steps_) {
    if (!interval && step.interval.low <= 1 - share) interval = {step.time, std::numeric_limits<double>::infinity()};
    if (interval && step.interval.high <= 1 - share) return Interval{interval->low, step.time};
  }
  return interval;
}

std::optional<LogRank> LogRankTest(const std::vector<std::vector<Spell>>& groups) {
  std::vector<Member> members;
  std::vector<double> at_risk;
  for (const std::vector<Spell>& group : groups) {
    for (const Spell& spell : group) members.push_back({spell, at_risk.size()});
    at_risk.push_back(static_cast<double>(group.size()));
  }
  std::ranges::sort(members, {}, [](const Member& member) { return member.spell.length; });

  std::vector<double> excess(groups.size());
  LogRank test{.expected = excess};
  Matrix covariance(groups.size(), excess);
  for (std::size_t first = 0, last = 0; first < members.size();) {
    double ended = 0;
    for (; last < members.size() && members[last].spell.length == members[first].spell.length; ++last) {
      if (!members[last].spell.ended) continue;
      ++ended;
      ++excess[members[last].group];
    }
    if (ended > 0) AddMoments(at_risk, static_cast<double>(members.size() - first), ended, test.expected, covariance);
    for (; first < last; ++first) --at_risk[members[first].group];
  }
  for (std::size_t group = 0; group < groups.size(); ++group) excess[group] -= test.expected[group];
  SumSquares(std::move(excess), covariance, test);
  if (test.degrees == 0) return std::nullopt;
  test.p = ChiSquaredTail(test.chi_squared, test.degrees);
  return test;
}

}  // namespace gputriage::stats
